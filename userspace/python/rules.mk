# SPDX-License-Identifier: MIT
# Installs the Python binding where $(PYTHON) looks under $(PREFIX), or failing
# that where it would if it were installed there. With no Python, it is left out.

PYTHON ?= python3
PYTHONDIR ?= $(shell $(PYTHON) -I -c 'import site, sys, sysconfig; prefix = sys.argv[1]; \
	print(next((d for d in site.getsitepackages() if d.startswith(prefix + "/lib")), \
	sysconfig.get_path("purelib", "posix_prefix", {"base": prefix})))' '$(PREFIX)' 2>/dev/null)

python_package = '$(DESTDIR)$(PYTHONDIR)/leaky'

install::
	$(if $(PYTHONDIR),install -D -m 644 -t $(python_package) python/leaky/*.py python/leaky/py.typed,\
		@echo 'No $(PYTHON), so the Python binding is not installed.')

uninstall::
	$(if $(PYTHONDIR),$(RM) -r $(python_package))
