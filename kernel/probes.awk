# SPDX-License-Identifier: GPL-2.0
# awk -f probes.awk probes.c -: read the probes, and then the compiler's messages about them, which
# end with a line "status N". Print the header that says which probes compiled.

function complain(text)
{
	print text | "cat >&2"
	status = 1
}

# In probes.c, note which probe each line belongs to.
NR == FNR {
	if (match($0, /^void (have|need)_[a-z0-9_]+/)) {
		probe = probes[++count] = substr($0, 6, RLENGTH - 5)
		comment[probe] = substr(previous, 4, length(previous) - 6)
	}
	probe_at[FNR] = probe
	previous = $0
	next
}

/^status / {
	compiler_failed = $2
	next
}

{
	messages = messages $0 "\n"
}

/ error: / {
	split($0, place, ":")
	if (place[1] ~ /probes[.]c$/ && probe_at[place[2]] && !/fatal error/)
		failed[probe_at[place[2]]] = any_failed = 1
	else
		elsewhere = 1
}

END {
	for (i = 1; i <= count; i++) {
		probe = probes[i]
		if (probe ~ /^have/)
			print "#define XRMA_" toupper(probe), failed[probe] ? 0 : 1
		else if (failed[probe])
			complain("xrma needs a kernel with " comment[probe] ".")
	}
	if (elsewhere || (compiler_failed && !any_failed))
		complain(messages "xrma cannot compile against this kernel's headers.")
	exit status
}
