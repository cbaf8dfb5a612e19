#include "hook/reason.h"

#include <string.h>
#include <zlib.h>

#include "base/text.h"

#define PREFIX "gpuward: "
#define SEAL_LENGTH strlen(" #0000")

static const char *seal(char *reason)
{
    return text_append(reason, REASON_SIZE, " #%04lx",
                       crc32(0, (const Bytef *)reason, (uInt)strlen(reason)) & 0xffff);
}

/* The text can hold a process's name, so only what survives Slurm's commands unchanged is kept. */
const char *reason_write(const struct finding *cause, char reason[REASON_SIZE])
{
    text_format(reason, REASON_SIZE - SEAL_LENGTH, PREFIX "%s: %s", cause->id, cause->text);
    for (char *at = reason; *at; at++)
        if (*at < ' ' || *at > '~' || strchr("\"'\\|", *at))
            *at = *at == '\'' ? '`' : '?';
    return seal(reason);
}

static void find_our_id(struct node_status *status)
{
    size_t length = strlen(status->reason);
    char again[REASON_SIZE];

    if (length < strlen(PREFIX) + SEAL_LENGTH || !text_after(status->reason, PREFIX))
        return;
    text_copy(again, length - SEAL_LENGTH + 1, status->reason);
    if (strcmp(seal(again), status->reason) == 0)
        text_copy_until(status->our_id, sizeof(status->our_id), again + strlen(PREFIX), ':');
}

/* What follows the key on the first line that starts with it.  Free text comes after both keys. */
static const char *find_line(const char *text, const char *key)
{
    for (const char *line = text; line; line = text_next_line(line)) {
        const char *value = text_after(line + strspn(line, " "), key);

        if (value)
            return value;
    }
    return NULL;
}

bool reason_parse_node(const char *text, struct node_status *status)
{
    const char *state_text = find_line(text, "State=");
    char state[256];

    *status = (struct node_status){0};
    if (!state_text)
        return false;
    text_copy(state, MIN(strcspn(state_text, " \n") + 1, sizeof(state)), state_text);
    status->drained = strstr(state, "DRAIN") != NULL;
    status->rebooting = strstr(state, "REBOOT") != NULL;
    status->taken_out =
        status->drained || status->rebooting || text_after(state, "DOWN") || strstr(state, "FAIL");
    text_copy_until(status->reason, sizeof(status->reason), find_line(text, "Reason=") ?: "", '\n');

    /* Slurm adds " [USER@TIME]". */
    char *stamp = strrchr(status->reason, '[');
    if (stamp && stamp > status->reason && strchr(stamp, '@'))
        stamp[-1] = '\0';
    find_our_id(status);
    return true;
}

uint64_t reason_count(const char *lines, const char *id)
{
    const char *last = "";
    uint64_t count = 0;
    char start[64];

    text_format(start, sizeof(start), " " PREFIX "%s:", id);
    for (const char *line = lines; line; line = text_next_line(line)) {
        size_t name = strcspn(line, " \n");

        /* A node is listed once for each of its partitions. */
        if (text_after(line + name, start) && strncmp(line, last, name + 1) != 0) {
            last = line;
            count++;
        }
    }
    return count;
}
