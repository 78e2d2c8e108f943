# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#
#   make [O=FOLDER]      builds FOLDER/sim/sim
#   make SANITIZE=y      builds FOLDER/sim-sanitized/sim

here := $(patsubst %/,%,$(dir $(abspath $(lastword $(MAKEFILE_LIST)))))
top := $(abspath $(here)/../..)

O ?= $(top)/build
CFLAGS ?= -O2 -g

out := $(abspath $(O))/sim$(if $(SANITIZE),-sanitized)
quiet := $(if $(V),,@)
flags := -std=gnu11 -D_GNU_SOURCE -I$(here) -fno-strict-aliasing -Wall -Wextra \
	-Wshadow -Wmissing-prototypes -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers \
	$(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)

sources := $(wildcard $(here)/*.c $(top)/selftests/kunit/model/*.c \
	$(top)/drivers/mpath/core/*.c $(top)/drivers/vf_ext/xy.c)
objects := $(patsubst $(top)/%.c,$(out)/%.o,$(sources))

$(out)/sim: $(objects)
	$(quiet)$(CC) $(flags) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lm

$(out)/%.o: $(top)/%.c $(here)/Makefile
	@mkdir -p $(@D)
	$(quiet)$(CC) $(flags) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

-include $(objects:.o=.d)

.PHONY: clean
clean:
	rm -rf $(out)
