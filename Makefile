# The entry points; docs/testing.md describes them. Each installs what it needs.

CHECKS := lint interfaces tidy vulkan sanitize baseline arm packaging devices
TASKS := demo build test java java-examples jar aar static-tools java-arm64 x86_64 slow tsan faults fuzz coverage windows robolectric browser bench format operators record $(CHECKS)

.PHONY: help check check-all clean $(TASKS)
.NOTPARALLEL:

help:
	@echo "targets: demo test check check-all fuzz coverage bench jar aar static-tools"
	@echo "parts:   build java java-examples $(CHECKS) tsan faults slow java-arm64 x86_64 windows robolectric browser format operators record clean"

check: $(CHECKS)

check-all: test check tsan faults slow java-arm64 x86_64 windows robolectric browser

$(TASKS):
	@scripts/task $@ $(ARGS)

clean:
	rm -rf build
