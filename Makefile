# The front door. CMake and Ninja do the building, and scripts/ the rest.
BUILD ?= build
export BUILD

.PHONY: all demo test lint bench clean configure
.NOTPARALLEL:

all: packages-build configure
	@ninja -C $(BUILD)

demo: all
	@scripts/demo

test: packages-build+test all
	@ninja -C $(BUILD) unit-tests
	@scripts/test

lint: packages-build+test+lint configure
	@scripts/lint

bench: packages-build+bench all
	@scripts/bench $(ARGS)

clean:
	rm -rf -- $(BUILD)

configure:
	@test -e $(BUILD)/build.ninja || cmake -G Ninja -B $(BUILD) $(CMAKE_FLAGS)

packages-%:
	@scripts/install-packages $(subst +, ,$*)
