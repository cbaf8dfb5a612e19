# LOGS

A log may come from several hosts, through *pdsh*, *clush*, Ansible, *tail* or *grep*, or be the
JSON of *journalctl*. Each event keeps its host. An error from a GPU's driver or its PCIe port that
gpuward does not know is counted and quoted.

A log is said to have no GPU errors only if it was read whole. Holes of zero bytes, lines over
64 KiB, lines with no end, JSON documents over 16 MiB and hosts that gave no log are counted.

A log is refused if it has over 100,000 different events, over 250,000 hosts and PCI devices, over
1,000 holes, or a hole or a line of over 1 GiB. Up to 20 unknown errors are shown for a host, and
1,000 in all.

# EXIT STATUS

It is 0 whatever the log says, and 2 for wrong usage. It is 1 if the log is empty, is not text,
passes a limit or cannot be read to its end.

# EXAMPLES

```
dmesg | gpuward explain
gpuward explain --json /var/log/kern.log
clush -b -w gpu01,gpu02 dmesg -x 2>&1 | gpuward explain
```

# SEE ALSO

*gpuward*(1), *gpuward-check*(1), *dmesg*(1), and _check.md_ in the manual.
