/* syslog-sink SOCKET: print each message that arrives there, as one line. */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

int main(int argc, char **argv)
{
    static char message[65536];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);

    if (argc != 2)
        return 2;
    snprintf(address.sun_path, sizeof(address.sun_path), "%s", argv[1]);
    if (bind(fd, (struct sockaddr *)&address, sizeof(address)) != 0 || chmod(argv[1], 0666) != 0) {
        perror(argv[1]);
        return 1;
    }
    for (ssize_t length; (length = recv(fd, message, sizeof(message), 0)) >= 0; fflush(stdout))
        printf("%.*s\n", (int)length, message);
    return 1;
}
