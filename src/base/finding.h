/* finding.h - one thing that a command has found, and how it is shown to people and to scripts.
 *
 * check, explain, top, doctor, lint and report all grade what they find on one scale.  Each has its
 * own words for the grades, which are part of its interface, and names them in a table.
 */
#ifndef BASE_FINDING_H
#define BASE_FINDING_H

#include "base/json.h"
#include "base/page.h"

/* A later value is worse than an earlier one.  These numbers are stored, and are no exit statuses.
 */
enum severity {
    SEVERITY_OFF,     /* the thing is absent, was skipped, or is switched off */
    SEVERITY_OK,      /* nothing is wrong, though there may be something to know */
    SEVERITY_UNKNOWN, /* it could not be found out */
    SEVERITY_WARN,    /* it works, but someone should look */
    SEVERITY_FAIL,    /* it does not work */
    SEVERITY_COUNT,
};

/* A finding does not own its strings.  All but `text` may be NULL. */
struct finding {
    const char *id; /* it never changes, since scripts match on it */
    enum severity severity;
    const char *about; /* a GPU's address, a file, or the title of a row */
    const char *text;
    const char *advice; /* what to do, in whole sentences */
    const char *paste;  /* lines that do it, for a shell or a file */
};

/* What one command calls things. */
struct finding_words {
    const char *severity_key, *about_key; /* in JSON; NULL if it has no such member */
    const char *names[SEVERITY_COUNT];    /* of the severities that it uses */
    const char *labels[SEVERITY_COUNT];   /* in text, where that is not the name */
    size_t label_columns;                 /* with the gap that follows a label */
};

/* Return the colour that stands for a severity. */
enum page_style severity_style(enum severity severity);

/* Append the severity's label to the current line, in its colour and padded.  Return the column of
 * the page that follows. */
size_t severity_print(enum severity severity, const struct finding_words *words, struct page *page);

/* Append the finding to the page, from where the current line has got to.  A command that has a
 * column for what its findings are about writes that first.  Return the column of the text.
 *
 *     LABEL  The text, wrapped. [id]
 *            The advice, wrapped.
 *              The lines to paste.
 */
size_t finding_print(const struct finding *finding, const struct finding_words *words,
                     struct page *page);

/* Append lines that the reader is to copy, each from column `indent`.  They are never wrapped. */
void finding_print_paste(const char *lines, size_t indent, struct page *page);

/* Return a new object with "id", "text", and the members that `words` has keys for.  It has
 * "advice" and "paste" if the finding does. */
json_t *finding_to_json(const struct finding *finding, const struct finding_words *words);

/* Return the finding that such an object holds, with the object's own strings.  A severity that is
 * not among `words` is SEVERITY_UNKNOWN, and without a key for one it is SEVERITY_OK. */
struct finding finding_from_json(const json_t *object, const struct finding_words *words);

#endif
