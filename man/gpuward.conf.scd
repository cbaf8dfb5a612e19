# NAME

gpuward.conf - the settings of gpuward

# DESCRIPTION

All settings are optional. They come from the first of:

. the file given with *--config*;
. *gpuward.conf* beside *$SLURM_CONF*, or if that is not set in _/etc/slurm_,
  _/etc/slurm-llnl_ or _/run/slurm/conf_;
. _etc/gpuward.conf_ of the prefix where *gpuward* now is, or for _/usr_,
  _/etc/gpuward.conf_.

_share/gpuward/gpuward.conf_ of the prefix is an example to start from.

# SYNTAX

The syntax is Slurm's _Key_=_Value_. Keys ignore case, # starts a comment, a
backslash at the end joins lines, and a value with blanks needs double quotes. A
relative path starts from the file's folder. A duration needs a unit, unless it is
0. A list has commas, and may be given on several lines.

A line that starts with *NodeName=* holds only on those nodes, so one file can
serve all:

```
NodeName=dgx[01-08] ExpectedGpus=8 ExpectedNvLinks=18
```

An unknown key only warns. Any other mistake is an error in a file given with
*--config*. In the site's file it warns and leaves the defaults, and neither
*gpuward check* nor a hook judges a node by it.

Root refuses this file, and a folder or program that it names, if another user
could write or replace it.

# SETTINGS

@SETTINGS@
# SEE ALSO

*gpuward*(1), *gpuward-doctor*(1), *slurm.conf*(5), and _settings.md_ in the manual.
