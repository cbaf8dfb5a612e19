# VERDICTS

*safe*
	No job is ended. Most changes of logging, prologs, timers, limits and priorities are safe.
	Programs and log folders are looked for on this machine.

*safe now*
	The change could end jobs, but the live cluster has none in its way.

*drains*
	A node takes no new jobs, and those on it go on.

*requeues*, *kills*
	The jobs that are listed start over, or fail. With *--old* no job is known, so this is the
	worst case.

*unknown*
	The effect depends on something that is not seen from here, such as an address or a database.

*error*
	Slurm would refuse the files, or drain nodes or fail jobs with them. Nothing in them is then
	called safe.

# EXAMPLES

```
gpuward impact new/slurm.conf   # against the live cluster
gpuward impact new/slurm.conf --old /etc/slurm/slurm.conf
```

# SEE ALSO

*gpuward*(1), *gpuward-lint*(1), *gpuward-plan*(1), and _impact.md_ in the manual.
