/* gpusim-load: a process that keeps a simulated GPU busy for a while. */
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "board.h"

static int usage(void)
{
    fputs("usage: gpusim-load [-g GPU] [-s SLICE] [-m MIB] [-l LEVEL] SECONDS\n", stderr);
    return 2;
}

int main(int argc, char **argv)
{
    const struct scenario *scenario = scenario_get();
    struct sim_load load = {.pid = getpid(), .memory_mib = 1024, .level = 1};

    while (scenario && load.gpu + 1 < scenario->gpu_count &&
           !sim_gpu_visible(scenario, &scenario->gpus[load.gpu]))
        load.gpu++;
    for (int option; (option = getopt(argc, argv, "g:s:m:l:")) != -1;) {
        if (option == 'g')
            load.gpu = strtoul(optarg, NULL, 10);
        else if (option == 's')
            load.slice = strtoul(optarg, NULL, 10);
        else if (option == 'm')
            load.memory_mib = strtod(optarg, NULL);
        else if (option == 'l')
            load.level = strtod(optarg, NULL);
        else
            return usage();
    }
    if (!scenario || optind + 1 != argc || load.gpu >= scenario->gpu_count)
        return usage();

    load.from_s = sim_now_s();
    load.until_s = load.from_s + strtod(argv[optind], NULL);
    if (board_add_load(scenario, &load) != 0) {
        perror("gpusim-load: cannot write beside the scenario");
        return 1;
    }
    clock_sleep_until((int64_t)(load.until_s * 1e6));
    return 0;
}
