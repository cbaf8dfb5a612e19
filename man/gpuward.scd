# NAME

gpuward - measure, check and share the GPUs of a Slurm node

# SYNOPSIS

*gpuward* _COMMAND_ [_OPTION_...] [_OPERAND_...]++
*gpuward* *--help* | *--version*

# DESCRIPTION

gpuward looks after a Slurm GPU node through the life of a job. It measures a
job's GPU energy, CPU, memory and I/O, keeps jobs off broken or busy GPUs, caps
each job's GPU memory, and checks Slurm's configuration. Measuring needs no root.

Options follow the command, and may not be abbreviated. Results go to stdout and
messages to stderr. JSON output keeps its keys in later releases; text may change.

A size is spelled as in Slurm, so a bare number means MiB; *1.5G* and *4GiB* work
too. A duration needs a unit, as in *500ms*, *30s*, *5min* or *2h*.

# COMMANDS

@COMMANDS@
# SLURM OPTIONS

Where *plugstack.conf* names gpuward's plugin, *srun*, *sbatch* and *salloc* take:

*--gpuward*[=_DIR_]
	Record the job on all its nodes, and print a summary. In _DIR_, %j stands for
	the job.

*--gpu-mem*=_SIZE_
	Cap the job's memory on each of its GPUs, below its share.

# EXIT STATUS

0 if it was done, 1 if it failed, and 2 for wrong usage, unless the command's
page says otherwise.

# ENVIRONMENT

*SLURM_CONF*
	Slurm's configuration. *gpuward.conf* is looked for beside it.

*NO_COLOR*
	Turns colour off.

*XDG_STATE_HOME*
	Stands in for _~/.local/state_.

# FILES

_PREFIX_ is where gpuward is installed, such as _/usr_.

_~/.local/state/gpuward/jobs_
	Links from job ids to their recordings.

_/run/gpuward_
	What root remembers until the next boot.

_PREFIX/libexec/gpuward_
	The programs *prolog*, *epilog* and *periodic*, for *slurm.conf*.

_PREFIX/lib/gpuward/spank_gpuward.so_
	The plugin, for *plugstack.conf*.

_PREFIX/share/doc/gpuward_
	The manual, one topic a page.

# EXAMPLES

```
gpuward run python train.py   # measure a command
gpuward report 1234           # sum up a Slurm job
gpuward check                 # do the GPUs work?
gpuward doctor                # what works here, and why not?
```

# SEE ALSO

*gpuward.conf*(5), *srun*(1), *slurm.conf*(5), *nvidia-smi*(1)
