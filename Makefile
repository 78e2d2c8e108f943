# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make deps                  install Debian's build dependencies
#   make [module | userlib]    build under O
#   make install | uninstall   honour KVER, DESTDIR and PREFIX
#   make install-wireshark     the dissector, which needs libwireshark-dev
#   make install-libvirt       the hook, which needs libvirt-dev and libxml2-dev
#   make install-slurm         the plug-in, which needs libslurm-dev
#   make deb                   Debian packages, under O
#   make clean
#   make demo | lint           these run in the lab, which sets itself up
#   make test | bench | soak   the same; T=NAME picks one
#   make races                 some scenarios under KCSAN
#   make coverage              the lines that the last soak reached
#   make test-newest           the tests on the newest kernel in backports
#
# RDMA_CORE=FOLDER names the source of the installed rdma-core, which is
# otherwise fetched from Debian. BRAID_TESTS=y adds the KUnit modules.

O ?= build
KVER ?= $(shell uname -r)
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
CFLAGS ?= -O2 -g

# The kernel's makefile has its own meaning for O.
MAKEOVERRIDES := $(filter-out O=%,$(MAKEOVERRIDES))
unexport O
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:

out := $(abspath $(O))
quiet := $(if $(V),,@)
say = @printf '  %-7s %s\n' $(1) $(patsubst $(out)/%,%,$@)

.PHONY: all userlib
all: module userlib
userlib: provider programs opensm manuals

# The module

kernel := /lib/modules/$(KVER)/build
farm := $(out)/module-$(KVER)
targets := modules
mirror := cp -rsf --no-preserve=mode

# Linux 6.12 writes objects beside their sources, so give it links to ours.
.PHONY: module
module:
	@test -d $(kernel) || \
		{ echo "no headers for Linux $(KVER): run make deps" >&2; exit 1; }
	$(quiet)mkdir -p $(farm)/selftests
	$(quiet)find $(farm) -xtype l -delete
	$(quiet)$(mirror) $(abspath Kbuild drivers uapi) $(farm)
	$(quiet)$(foreach tests,$(wildcard selftests/kunit), \
		$(mirror) $(abspath $(tests)) $(farm)/selftests)
	$(quiet)$(MAKE) -C $(kernel) M=$(farm) $(targets)

# User space

user_flags := -std=gnu11 -D_GNU_SOURCE -I$(CURDIR) -Wall -Wextra -Wshadow \
	-Wformat=2 -Wmissing-prototypes -Wstrict-prototypes -Wwrite-strings \
	-Wno-unused-parameter

define compile
$(call say,CC)
@mkdir -p $(@D)
$(quiet)$(CC) $(1) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<
endef

define link
$(call say,LD)
$(quiet)$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(1)
endef

# rdma-core changes its private ABI without notice, so each version of it gets
# a build of its own.
rdma_version := $(shell dpkg-query -Wf '$${source:Version}' libibverbs-dev 2>/dev/null)
rdma_id := $(rdma_version)$(subst /,_,$(abspath $(RDMA_CORE)))
provider_out := $(out)/provider-$(rdma_id)
rdma_config := $(provider_out)/include/config.h

provider := $(provider_out)/libbraid.so
provider_objects := $(patsubst userlib/provider/%.c,$(provider_out)/%.o, \
	$(wildcard userlib/provider/*.c))
provider_flags := $(user_flags) -isystem $(provider_out)/include -fPIC \
	-fvisibility=hidden
provider_libs := -shared -pthread -z defs -libverbs

$(rdma_config):
	$(quiet)mkdir -p $(provider_out)
	$(quiet)scripts/rdma-core-headers $(@D) '$(rdma_version)'

$(provider_out)/%.o: userlib/provider/%.c $(rdma_config) Makefile
	$(call compile,$(provider_flags))

$(provider): $(provider_objects)
	$(call link,$(provider_libs))

# $(call program,FOLDER,NAME,LIBRARIES[,FLAGS]): from the sources in userlib/FOLDER
define program
$(1)_objects := $(patsubst userlib/%.c,$(out)/%.o,$(wildcard userlib/$(1)/*.c))
$(1)_flags = $(user_flags) $(4)
$(1)_program := $(out)/$(1)/$(2)
program_folders += $(1)

$(out)/$(1)/%.o: userlib/$(1)/%.c Makefile
	$$(call compile,$$($(1)_flags))

$(out)/$(1)/$(2): $$($(1)_objects)
	$$(call link,$(3))

-include $$($(1)_objects:.o=.d)
endef

$(eval $(call program,braidctl,braidctl,-lmnl -ljson-c -lkmod -lsystemd))
$(eval $(call program,shmd,braid-shmd,-lsystemd))
$(eval $(call program,migrate,braid-migrate,-ljson-c))
$(eval $(call program,vm,braid-vm,-pthread))
programs := $(braidctl_program) $(shmd_program) $(migrate_program) $(vm_program)

# Apart from the rest, since few hosts have libvirt's or Slurm's headers.
$(eval $(call program,libvirt,braid-libvirt,-pthread -lvirt -lxml2,-isystem /usr/include/libxml2))
# The plug-in's undefined symbols are in Slurm's programs.
$(eval $(call program,slurm,braid.so,-shared,-fPIC))

# The plug-in's undefined symbols are in the opensm program itself.
opensm := $(out)/opensm/libbraid-xy.so
opensm_objects := $(patsubst %.c,$(out)/opensm/%.o, \
	$(wildcard userlib/opensm/*.c) drivers/vf_ext/xy.c)
opensm_flags := $(user_flags) -isystem /usr/include/infiniband -fPIC \
	-fvisibility=hidden

$(out)/opensm/%.o: %.c Makefile
	$(call compile,$(opensm_flags))

$(opensm): $(opensm_objects)
	$(call link,-shared -pthread -z now)

-include $(provider_objects:.o=.d) $(opensm_objects:.o=.d)

# Apart from the rest, since Wireshark's headers bring many packages.
wireshark := $(out)/wireshark/braid.so
wireshark_flags = $(user_flags) -Wno-missing-field-initializers -fPIC -fvisibility=hidden \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags wireshark))

$(out)/wireshark/%.o: userlib/wireshark/%.c userlib/wireshark/fields.h Makefile
	$(call compile,$(wireshark_flags))

$(wireshark): $(patsubst userlib/%.c,$(out)/%.o,$(wildcard userlib/wireshark/*.c))
	$(call link,-shared -z defs -lwireshark -lwsutil)

manuals := $(patsubst userlib/%.scd,$(out)/%,$(wildcard userlib/man/*.scd))

$(out)/man/%: userlib/man/%.scd
	$(call say,MAN)
	@mkdir -p $(@D)
	$(quiet)scdoc <$< >$@

.PHONY: provider programs opensm manuals wireshark libvirt slurm
libvirt: $(libvirt_program)
slurm: $(slurm_program)
wireshark: $(wireshark)
manuals: $(manuals)
provider: $(provider)
programs: $(programs)
opensm: $(opensm)

# scripts/lint parses each folder as the compiler does.
flags-%: $(rdma_config)
	@echo $($*_flags)

# Installation

module_dir := $(DESTDIR)/lib/modules/$(KVER)/updates/braid
modules := $(farm)/rdma_braid.ko \
	$(if $(filter y,$(BRAID_TESTS)),$(farm)/selftests/kunit/*.ko)
depmod := $(if $(DESTDIR),,depmod $(KVER))
# OpenSM finds a plug-in through the loader's cache.
ldconfig := $(if $(DESTDIR),,ldconfig)

# Given an absolute name, libibverbs adds the suffix of its ABI and searches
# nowhere, so any PREFIX works.
provider_stem := $(LIBDIR)/libibverbs/libbraid
provider_suffix = $(shell sed -n \
	's/.*VERBS_PROVIDER_SUFFIX "\(.*\)"/\1/p' $(rdma_config))
units := $(wildcard userlib/*/*.service)
unit_dir := $(DESTDIR)$(PREFIX)/lib/systemd/system
share := $(DESTDIR)$(PREFIX)/share
completion := $(share)/bash-completion/completions/braidctl
manual_file = $(share)/man/man$(subst .,,$(suffix $(1)))/$(notdir $(1))
firewall_service := $(DESTDIR)$(PREFIX)/lib/firewalld/services/braid.xml
udev_rule := $(DESTDIR)$(PREFIX)/lib/udev/rules.d/70-braid-vm.rules
dissector = $(DESTDIR)$(shell pkg-config --variable=plugindir wireshark)/epan/braid.so
hook := $(DESTDIR)/etc/libvirt/hooks/qemu.d/braid
spank := $(DESTDIR)$(LIBDIR)/slurm-wlm/braid.so
driver_file := $(DESTDIR)/etc/libibverbs.d/braid.driver

.PHONY: deps install $(addprefix install-,module userlib wireshark libvirt slurm) uninstall deb clean
deps: sudo := $(if $(filter 0,$(shell id -u)),,sudo)
deps:
	$(sudo) apt-get update
	$(sudo) apt-get install -y --no-install-recommends \
		$$(grep -v '^#' scripts/build-deps) linux-headers-$(KVER)

install: install-module install-userlib

install-module: module
	install -D -m 644 -t $(module_dir) $(modules)
	$(depmod)

install-userlib: userlib
	install -D -m 755 -t $(DESTDIR)$(BINDIR) $(programs)
	install -d $(DESTDIR)/etc/braid
	install -D -m 644 -t $(unit_dir) $(units)
	sed -i 's|@BINDIR@|$(BINDIR)|' $(addprefix $(unit_dir)/,$(notdir $(units)))
	install -D -m 644 userlib/vm/70-braid-vm.rules $(udev_rule)
	install -D -m 644 userlib/braidctl/braidctl.bash $(completion)
	install -D -m 644 -t $(share)/braid userlib/braidctl/braid.nft
	install -D -m 644 userlib/braidctl/braid.xml $(firewall_service)
	$(foreach page,$(manuals),install -D -m 644 $(page) $(call manual_file,$(page)) &&) true
	install -D -m 644 $(provider) $(DESTDIR)$(provider_stem)$(provider_suffix)
	echo 'driver $(provider_stem)' | install -D -m 644 /dev/stdin $(driver_file)
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(opensm)
	$(ldconfig)

install-wireshark: $(wireshark)
	install -D -m 644 $(wireshark) $(dissector)

# The hook has the operator's settings.
install-libvirt: libvirt
	install -D -m 755 -t $(DESTDIR)$(BINDIR) $(libvirt_program)
	install -D -m 644 -t $(share)/braid userlib/libvirt/cloud-init.yaml
	test -e $(hook) || sed 's|@BINDIR@|$(BINDIR)|' userlib/libvirt/qemu-hook | \
		install -D -m 755 /dev/stdin $(hook)

install-slurm: slurm
	install -D -m 644 $(slurm_program) $(spank)

uninstall:
	rm -rf $(module_dir) $(share)/braid
	rm -f $(addprefix $(DESTDIR)$(BINDIR)/,$(notdir $(programs) $(libvirt_program))) \
		$(driver_file) $(completion) $(firewall_service) $(dissector) $(hook) $(spank) \
		$(udev_rule) $(addprefix $(unit_dir)/,$(notdir $(units))) \
		$(foreach page,$(manuals),$(call manual_file,$(page))) \
		$(DESTDIR)$(provider_stem)-rdmav*.so $(DESTDIR)$(LIBDIR)/$(notdir $(opensm))
	-rmdir --ignore-fail-on-non-empty $(DESTDIR)/etc/braid
	$(depmod)
	$(ldconfig)

# dpkg builds in the source's folder and leaves its results beside it.
deb:
	rm -rf $(out)/deb
	mkdir -p $(out)/deb/source
	cp -r COPYING Kbuild LICENSES Makefile README.md debian docs drivers scripts uapi userlib \
		$(out)/deb/source
	cd $(out)/deb/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

# O may hold more than our output.
clean:
	rm -rf $(out)/module-* $(out)/provider-* $(addprefix $(out)/,$(program_folders) opensm wireshark man deb)

# The lab

.PHONY: demo test test-newest bench soak races coverage lint
demo:
	@qemu-test/enter run qemu-test/demo
test:
	@qemu-test/enter develop selftests/run $(T)
test-newest:
	@qemu-test/enter develop selftests/run --newest $(T)
bench:
	@qemu-test/enter develop selftests/bench/run $(T)
soak:
	@qemu-test/enter develop selftests/run --soak $(T)
races:
	@qemu-test/enter develop selftests/run --races $(or $(T),churn domains faults monkey)
coverage:
	@qemu-test/enter develop selftests/coverage
lint:
	@qemu-test/enter develop scripts/lint
