/* parse.h - what the parsers of each driver's messages share.  Others use gpu/event.h. */
#ifndef GPU_LOG_PARSE_H
#define GPU_LOG_PARSE_H

#include "gpu/event.h"

/* A message of the kernel.  One that is about a PCI device has the form "DRIVER ADDRESS: TEXT". */
struct log_message {
    const char *whole;
    bool is_error;    /* its level is known, and is that of an error or worse */
    const char *text; /* NULL if it is not about a PCI device */
    char pci[GPU_PCI_SIZE];
};

enum log_match {
    LOG_UNMATCHED, /* the message is not this parser's, or no row has it */
    LOG_HARMLESS,  /* it is no error, or only a detail of one that has a line of its own */
    LOG_EVENT,
};

/* A row matches a text that starts with `start` and has `later` somewhere after that.  A process's
 * name can stand in the middle of a line, so each row that fails a GPU has a start.  The first row
 * that matches counts, and a table ends with {0}. */
struct log_row {
    const char *start, *later;
    enum gpu_event_kind kind;
};

/* This is the kind of a row whose lines are LOG_HARMLESS. */
#define HARMLESS GPU_EVENT_KIND_COUNT

/* Set event->kind from the first of `rows` that `text` matches. */
enum log_match log_match_rows(const struct log_row *rows, const char *text,
                              struct gpu_event *event);

/* Judge the text of a message that no row has.  It is an event of the kind `unknown` if its level
 * or one of its words shows it to be an error, and otherwise harmless. */
enum log_match log_match_unknown(const struct log_message *message, const char *text,
                                 enum gpu_event_kind unknown, struct gpu_event *event);

/* Set the message's `text` and `pci`, if it is about a PCI device. */
void log_split_device(struct log_message *message);

/* Return true if the message is about a PCI device that has this driver. */
bool log_is_from(const struct log_message *message, const char *driver);

/* Read into `pci` the full PCI address that comes after `prefix` at the start of `text`, and return
 * what follows it.  Return NULL if there is none. */
const char *log_take_pci(const char *text, const char *prefix, char pci[GPU_PCI_SIZE]);

/* Return `text` less `prefix`, if it starts with that. */
const char *log_skip(const char *text, const char *prefix);

/* Return what follows "[drm:FUNCTION [MODULE]] ", or NULL if the text does not start so. */
const char *log_skip_drm_function(const char *text, const char *module);

/* These parse the messages of one source. */
enum log_match log_parse_nvidia(struct gpu_event_parser *parser, const struct log_message *message,
                                struct gpu_event *event);
enum log_match log_parse_amd(const struct log_message *message, struct gpu_event *event);
enum log_match log_parse_pcie(struct gpu_event_parser *parser, const struct log_message *message,
                              struct gpu_event *event);

/* Parse an Xid from what follows "NVRM: ", or an SXid from a whole message.  Return false if it is
 * none. */
bool log_parse_xid(const char *text, struct gpu_event *event);
bool log_parse_sxid(const char *message, struct gpu_event *event);

#endif
