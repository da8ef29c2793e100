# The entry points; docs/testing.md describes them. Each installs what it needs.

CHECKS := lint tidy sanitize baseline arm
TASKS := demo build test java jar slow tsan windows bench format operators $(CHECKS)

.PHONY: help check check-all clean $(TASKS)
.NOTPARALLEL:

help:
	@echo "targets: demo test check check-all bench jar"
	@echo "parts:   build java $(CHECKS) tsan slow windows format operators clean"

check: $(CHECKS)

check-all: test check tsan slow windows

$(TASKS):
	@scripts/task $@ $(ARGS)

clean:
	rm -rf build
