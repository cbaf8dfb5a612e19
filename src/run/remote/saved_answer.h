/* saved_answer.h - the controller's answer about a job, kept on the node for the job's later steps.
 *
 * A job may have thousands of steps, and each question costs the controller.  The answer is the
 * user's own file, so like the question it serves only that user's reports.
 */
#ifndef RUN_REMOTE_SAVED_ANSWER_H
#define RUN_REMOTE_SAVED_ANSWER_H

#include "base/buf.h"
#include "run/identity.h"

/* Append the saved answer about this attempt at the job to `text`, and set when on the monotonic
 * clock it was given.  Return false if there is none. */
bool saved_answer_read(const struct identity *identity, struct buf *text, int64_t *time_us);

/* Save an answer in place of any earlier one.  A failure only costs another question. */
void saved_answer_write(const struct identity *identity, const char *text, int64_t time_us);

#endif
