# SPDX-License-Identifier: LGPL-2.1-or-later
# shellcheck shell=bash
# Completion for the xrma tool. Names from sysfs are matched, and never expanded.

_xrma_offer()
{
	local word

	for word; do
		word=${word##*/}
		[[ $word != "${COMP_WORDS[COMP_CWORD]}"* || $word == '*' ]] ||
			COMPREPLY+=("$(printf %q "$word")")
	done
}

_xrma()
{
	local sysfs=/sys/class/misc/xrma previous=${COMP_WORDS[COMP_CWORD - 1]} command='' i

	COMPREPLY=()
	for ((i = COMP_CWORD - 1; i > 0; i--)); do
		[[ ${COMP_WORDS[i]} == -* ]] || command=${COMP_WORDS[i]}
	done
	case $command:$previous in
	:*) _xrma_offer dev ps link stat monitor config perf doctor help --json --version ;;
	ps:ps) _xrma_offer contexts regions windows registrations endpoints listeners operations ;;
	config:config) _xrma_offer "$sysfs"/settings/* ;;
	perf:-d | perf:--ib-dev) _xrma_offer "$sysfs"/devices/* ;;
	doctor:-d | doctor:--device) _xrma_offer /sys/class/infiniband/* ;;
	doctor:*) _xrma_offer --device --json ;;
	*:-[inpstI]) ;;
	stat:*) _xrma_offer -i -n "$sysfs"/devices/* ;;
	monitor:*) _xrma_offer -n ;;
	perf:perf) _xrma_offer {put,get,atomic,send,attach}_{bw,lat} ;;
	perf:*)
		_xrma_offer --ib-dev --ib-port --port --size --all --iters --tx-depth --inline_size \
			--rdma_cm --use_hugepages --force-zcopy --verify --local --loopback --json
		;;
	esac
}

complete -F _xrma xrma
