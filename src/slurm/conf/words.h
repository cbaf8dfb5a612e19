/* words.h - the keys that take only certain words, and those words by release. */
#ifndef SLURM_CONF_WORDS_H
#define SLURM_CONF_WORDS_H

#include "slurm/conf/keys.h"

enum { CONF_MAX_WORD_SPANS = 14 };

/* Words that the same releases take.  Each is a pattern, as in the shell. */
struct conf_words {
    unsigned since, until; /* the first and the last release, or 0 */
    const char *patterns;  /* with commas */
};

struct conf_choice {
    enum conf_section section;
    const char *key;
    bool is_list;           /* it takes any number of words, with commas */
    bool minds_case;        /* of the words */
    bool is_not_inherited;  /* from a DEFAULT line */
    bool is_tolerated;      /* no release stops at another word */
    unsigned since, until;  /* the releases that stop at any other word, or 0 */
    const char *alone;      /* further words, each of which must be the whole value */
    const char *overridden; /* a key beside which Slurm does not look at this one */
    const char *says;       /* how Slurm's message starts, or NULL for its usual one */
    struct conf_words words[CONF_MAX_WORD_SPANS];
};

extern const struct conf_choice conf_choices[];
extern const size_t conf_choice_count;

/* Return the row that has this word for the release.  If there is none, return a row that has it
 * for other releases, or else NULL. */
const struct conf_words *conf_find_word(const struct conf_choice *choice, const char *word,
                                        unsigned release);

/* Return the words that the release takes, as a user would write them. */
struct texts conf_list_words(struct arena *arena, const struct conf_choice *choice,
                             unsigned release);

#endif
