/* gpuward-top FD: the live screen.  `gpuward top` turns into it, and leaves it a socket on which
 * views arrive.  It collects nothing, so nothing can keep it from its keys. */
#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/poll.h"
#include "base/text.h"
#include "live/collect/feed.h"

#define WHOLE_WITHIN_US (10 * SECOND_US) /* the rest of what has begun to arrive */
#define LATE_AFTER_US (2 * SECOND_US)
#define REDRAW_EVERY_US SECOND_US

struct screen {
    struct child feed;
    struct feed_head head;
    struct view view;
    size_t scrolled, line_count;
    int styles[PAGE_YELLOW + 1];
    bool stale;
};

static volatile sig_atomic_t stopped_by;

static void on_signal(int number)
{
    stopped_by = number;
}

/* Return how many rows there are between the head and the footer, which has the last row. */
static size_t body_rows(void)
{
    return rise(TOP_HEAD_LINES + 1, (size_t)LINES);
}

/* Draw a piece of one of the view's lines, unless that line is scrolled off the screen. */
static void put(void *arg, size_t line, enum page_style style, const char *text)
{
    const struct screen *screen = arg;
    size_t row = line;

    if (line >= TOP_HEAD_LINES) {
        if (line < TOP_HEAD_LINES + screen->scrolled)
            return;
        row -= screen->scrolled;
    }
    if (row + 1 >= (size_t)LINES)
        return;
    if (getcury(stdscr) != (int)row)
        move((int)row, 0);
    if (screen->stale)
        wattrset(stdscr, (int)A_DIM);
    else
        wattrset(stdscr, screen->styles[style]);
    addstr(text);
}

/* Draw nothing, for the pass that only counts the view's lines. */
static void put_nothing(void *arg, size_t line, enum page_style style, const char *text)
{
    (void)arg;
    (void)line;
    (void)style;
    (void)text;
}

/* Append the keys that change what is shown, each with what it would change to. */
static void append_keys(char *text, size_t size, const struct top_choice *choice)
{
    if (choice->processes)
        text_append(text, size, "   p no processes");
    else
        text_append(text, size, "   p processes");
    if (choice->only_idle)
        text_append(text, size, "   i all jobs");
    else
        text_append(text, size, "   i idle only");
}

static void draw_footer(const struct screen *screen)
{
    size_t below = rise(TOP_HEAD_LINES + screen->scrolled + body_rows(), screen->line_count);
    char text[160] = " q quit";

    if (screen->view.taken_us == 0)
        text_append(text, sizeof(text), "   Looking at the GPUs...");
    else if (screen->stale)
        text_append(text, sizeof(text),
                    "   These figures are %d s old: waiting for the driver or Slurm",
                    (int)((clock_now_us() - screen->view.taken_us) / SECOND_US));
    else
        append_keys(text, sizeof(text), &screen->head.choice);
    if (!screen->stale && (below > 0 || screen->scrolled > 0))
        text_append(text, sizeof(text), "   arrows scroll (%zu above, %zu below)", screen->scrolled,
                    below);
    attrset(A_REVERSE);
    mvhline(LINES - 1, 0, ' ' | A_REVERSE, COLS);
    mvaddnstr(LINES - 1, 0, text, COLS - 1);
}

/* Lay out the whole screen, for refresh() to show.  This also keeps the scrolling within bounds. */
static void draw(struct screen *screen)
{
    const struct view *view = &screen->view;
    struct top_canvas canvas = {.columns = (size_t)COLS, .put = put_nothing, .arg = screen};

    erase();
    move(0, 0);
    if (view->taken_us != 0) {
        screen->stale = clock_now_us() > view->taken_us + screen->head.interval_us + LATE_AFTER_US;
        screen->line_count = top_draw(view, &screen->head.choice, &canvas);
        screen->scrolled =
            MIN(screen->scrolled, rise(TOP_HEAD_LINES + body_rows(), screen->line_count));
        canvas.put = put;
        top_draw(view, &screen->head.choice, &canvas);
    }
    draw_footer(screen);
}

/* Do what a key asks.  Return false if it asks to quit. */
static bool obey(struct screen *screen, int key)
{
    struct top_choice *choice = &screen->head.choice;

    if (key == 'p')
        choice->processes = !choice->processes;
    else if (key == 'i')
        choice->only_idle = !choice->only_idle;
    else if (key == KEY_DOWN || key == 'j')
        screen->scrolled++;
    else if (key == KEY_UP || key == 'k')
        screen->scrolled = rise(1, screen->scrolled);
    else if (key == KEY_NPAGE || key == ' ')
        screen->scrolled += body_rows();
    else if (key == KEY_PPAGE || key == 'b')
        screen->scrolled = rise(body_rows(), screen->scrolled);
    else if (key == KEY_HOME || key == 'g')
        screen->scrolled = 0;
    else if (key == KEY_END || key == 'G')
        screen->scrolled = screen->line_count;
    else if (key == '\f')
        clearok(curscr, TRUE);
    return key != 'q' && key != 'Q';
}

/* Obey the keys that are waiting.  Return false if one of them asks to quit. */
static bool obey_keys(struct screen *screen)
{
    int key;

    while ((key = getch()) != ERR)
        if (!obey(screen, key))
            return false;
    return true;
}

/* Show each view as it arrives.  Return 0 when the user quits, the terminal goes away or a signal
 * comes.  Return -1 if the views stop coming, memory runs out or the kernel refuses to wait. */
static int show(struct screen *screen, struct err *err)
{
    while (!stopped_by) {
        struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = screen->feed.fd, .events = POLLIN}};

        draw(screen);
        if (memory_ran_out())
            return err_set(err, ENOMEM, "cannot draw the screen");
        refresh();

        /* A signal must end the wait, which poll_until() would resume.  After a resize, the keys
         * hold the news of it. */
        if (poll(fds, COUNT_OF(fds), REDRAW_EVERY_US / MS_US) < 0 && errno != EINTR)
            return err_set(err, errno, "cannot wait for keys and figures");
        if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return 0;
        if (!obey_keys(screen))
            return 0;
        if (!fds[1].revents)
            continue;

        bool received =
            view_receive(&screen->view, &screen->feed, clock_now_us() + WHOLE_WITHIN_US);
        if (memory_ran_out())
            return err_set(err, ENOMEM, "cannot draw the screen");
        if (!received)
            return err_set(err, 0,
                           "the process that reads the GPUs has died; try 'gpuward top --once'");
    }
    return 0;
}

static void choose_styles(struct screen *screen)
{
    static const short colours[] = {
        [PAGE_RED] = COLOR_RED, [PAGE_GREEN] = COLOR_GREEN, [PAGE_YELLOW] = COLOR_YELLOW};

    screen->styles[PAGE_BOLD] = A_BOLD;
    screen->styles[PAGE_RED] = A_BOLD;
    screen->styles[PAGE_DIM] = A_DIM;
    if (!page_colour_allowed(STDOUT_FILENO) || !has_colors())
        return;
    if (start_color() == ERR || use_default_colors() == ERR)
        return;
    for (int style = PAGE_RED; style <= PAGE_YELLOW; style++) {
        init_pair((short)style, colours[style], -1);
        screen->styles[style] |= (int)COLOR_PAIR(style);
    }
}

/* Set the user's locale, or else one for UTF-8, since a compute node often lacks the locale that
 * ssh brought along.  Where there is neither, make sure that the history is drawn in ASCII. */
static void choose_locale(void)
{
    if (!setlocale(LC_CTYPE, "") && !setlocale(LC_CTYPE, "C.UTF-8"))
        setenv("LC_ALL", "C", 1);
}

static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    const struct sigaction action = {.sa_handler = on_signal};

    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

/* Take the descriptor that `word` names as the feed, and read what it sends first.  Return false if
 * that fails. */
static bool open_feed(struct screen *screen, const char *word)
{
    struct reading fd = text_number(word);

    if (!fd.known)
        return false;
    screen->feed.fd = (int)fd.value;
    return child_read(&screen->feed, &screen->head, sizeof(screen->head),
                      clock_now_us() + WHOLE_WITHIN_US);
}

int main(int argc, char **argv)
{
    static struct screen screen;
    struct err err;

    json_use_our_memory();
    if (argc != 2 || !open_feed(&screen, argv[1])) {
        fputs("gpuward-top: this is a part of 'gpuward top'; run that\n", stderr);
        return 2;
    }
    choose_locale();
    catch_signals();

    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        fputs("gpuward: this node does not know your terminal; set TERM=xterm, or use --once\n",
              stderr);
        return EXIT_FAILURE;
    }
    cbreak();
    noecho();
    curs_set(0);
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    choose_styles(&screen);

    int result = show(&screen, &err);
    endwin();
    delscreen(terminal);
    view_free(&screen.view);
    if (result != 0)
        fprintf(stderr, "gpuward: %s\n", err.text);
    if (stopped_by && signal(stopped_by, SIG_DFL) != SIG_ERR)
        raise(stopped_by);
    if (result != 0)
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
