# The front door. CMake and Ninja do the building, and scripts/ the rest.
BUILD ?= build
export BUILD

.PHONY: all agents install uninstall package demo test lint bench clean configure
.NOTPARALLEL:

all: packages-build | $(BUILD)/build.ninja
	@ninja -C $(BUILD)

agents: packages-build+agents
	@scripts/build-agents $(ARGS)

# Takes PREFIX (/usr/local) and DESTDIR. Once all is built it installs no package, as sudo's PATH
# may lack the npm that built it.
install:
	@if [ -x $(BUILD)/hotline ]; then ninja -C $(BUILD) hotline hotline-agent; else $(MAKE) all; fi
	@scripts/install

uninstall:
	@scripts/install --remove

package: all agents
	@scripts/package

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

# Node.js is often installed by other means, and Debian's npm would conflict with it.
packages-%:
	@scripts/install-packages $(subst +, ,$*) $(if $(shell command -v npm),,node)
