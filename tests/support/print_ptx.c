/* print-ptx check|selftest: the kernel that this command runs. */
#include <stdio.h>
#include <string.h>

#include "gpu/health.h"
#include "gpu/trial.h"

int main(int argc, char **argv)
{
    return argc != 2 ||
           fputs(strcmp(argv[1], "check") == 0 ? gpu_health_ptx : gpu_trial_ptx, stdout) < 0;
}
