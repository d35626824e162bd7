# The front door. CMake and Ninja do the building, and scripts/ the rest.
BUILD ?= build
export BUILD

.PHONY: all demo test lint bench clean configure
.NOTPARALLEL:

all: packages-build | $(BUILD)/build.ninja
	@ninja -C $(BUILD)

demo: all
	@scripts/demo

test: packages-build+test configure
	@ninja -C $(BUILD) all unit-tests
	@scripts/test

lint: packages-build+test+lint configure
	@scripts/lint

bench: packages-build+bench all
	@scripts/bench $(ARGS)

clean:
	rm -rf -- $(BUILD)

# Tests configure again, as cmocka may have been installed since the first time.
configure $(BUILD)/build.ninja:
	@cmake -G Ninja -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)

packages-%:
	@scripts/install-packages $(subst +, ,$*)
