/* ring CPU_SECONDS: each MPI rank computes for that long, and then all are counted. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int one = 1, ranks = 0, rank = 0;

    MPI_Init(&argc, &argv);
    while ((double)clock() / CLOCKS_PER_SEC < strtod(argv[1], NULL))
        continue;
    MPI_Reduce(&one, &ranks, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("ranks: %d\n", ranks);

    /* Over TCP, MPICH 4.0 hangs in MPI_Finalize() if one rank gets there well before another. */
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(200000);
    return MPI_Finalize();
}
