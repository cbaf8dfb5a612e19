/* gpuward-top FD: the live screen.  `gpuward top` turns into it, and leaves it a socket on which
 * views arrive.  It collects nothing, so nothing can keep it from its keys. */
#include <curses.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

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

/* The footer has the last row. */
static size_t body_rows(void)
{
    return rise(TOP_HEAD_LINES + 1, (size_t)LINES);
}

static void put(void *arg, size_t line, enum page_style style, const char *text)
{
    const struct screen *screen = arg;
    bool in_head = line < TOP_HEAD_LINES;
    size_t row = in_head ? line : line - screen->scrolled;

    if ((!in_head && line < TOP_HEAD_LINES + screen->scrolled) || row + 1 >= (size_t)LINES)
        return;
    if (getcury(stdscr) != (int)row)
        move((int)row, 0);
    attrset(screen->stale ? (int)A_DIM : screen->styles[style]);
    addstr(text);
}

static void put_nothing(void *arg, size_t line, enum page_style style, const char *text)
{
    (void)arg, (void)line, (void)style, (void)text;
}

static void draw_footer(const struct screen *screen)
{
    const struct top_choice *choice = &screen->head.choice;
    size_t below = rise(TOP_HEAD_LINES + screen->scrolled + body_rows(), screen->line_count);
    char text[160] = " q quit";

    if (screen->view.taken_us == 0)
        text_append(text, sizeof(text), "   Looking at the GPUs...");
    else if (screen->stale)
        text_append(text, sizeof(text),
                    "   These figures are %d s old: waiting for the driver or Slurm",
                    (int)((clock_now_us() - screen->view.taken_us) / SECOND_US));
    else
        text_append(text, sizeof(text), "   p %s   i %s",
                    choice->processes ? "no processes" : "processes",
                    choice->only_idle ? "all jobs" : "idle only");
    if (!screen->stale && (below > 0 || screen->scrolled > 0))
        text_append(text, sizeof(text), "   arrows scroll (%zu above, %zu below)", screen->scrolled,
                    below);
    attrset(A_REVERSE);
    mvhline(LINES - 1, 0, ' ' | A_REVERSE, COLS);
    mvaddnstr(LINES - 1, 0, text, COLS - 1);
}

static void draw(struct screen *screen)
{
    const struct view *view = &screen->view;
    struct top_canvas canvas = {(size_t)COLS, put_nothing, screen};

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
    refresh();
}

/* False to quit.  draw() keeps the scrolling within bounds. */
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

/* False if the views have stopped coming. */
static bool show(struct screen *screen)
{
    while (!stopped_by) {
        struct pollfd fds[] = {{STDIN_FILENO, POLLIN, 0}, {screen->feed.fd, POLLIN, 0}};

        /* A resize ends the wait, and is then among the keys. */
        draw(screen);
        poll(fds, COUNT_OF(fds), REDRAW_EVERY_US / MS_US);
        if (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL))
            return true;
        for (int key; (key = getch()) != ERR;)
            if (!obey(screen, key))
                return true;
        if (fds[1].revents &&
            !view_receive(&screen->view, &screen->feed, clock_now_us() + WHOLE_WITHIN_US))
            return false;
    }
    return true;
}

static void choose_styles(struct screen *screen)
{
    static const short colours[] = {
        [PAGE_RED] = COLOR_RED, [PAGE_GREEN] = COLOR_GREEN, [PAGE_YELLOW] = COLOR_YELLOW};

    screen->styles[PAGE_BOLD] = screen->styles[PAGE_RED] = A_BOLD;
    screen->styles[PAGE_DIM] = A_DIM;
    if (!page_colour_allowed(STDOUT_FILENO) || !has_colors() || start_color() == ERR ||
        use_default_colors() == ERR)
        return;
    for (int style = PAGE_RED; style <= PAGE_YELLOW; style++) {
        init_pair((short)style, colours[style], -1);
        screen->styles[style] |= (int)COLOR_PAIR(style);
    }
}

/* A compute node often lacks the locale that ssh brought along.  Where there is none for UTF-8, the
 * history must be drawn in ASCII. */
static void choose_locale(void)
{
    if (!setlocale(LC_CTYPE, "") && !setlocale(LC_CTYPE, "C.UTF-8"))
        setenv("LC_ALL", "C", 1);
}

int main(int argc, char **argv)
{
    static struct screen screen;
    struct reading fd = text_number(argc == 2 ? argv[1] : "");
    SCREEN *terminal;

    screen.feed.fd = (int)fd.value;
    if (!fd.known || !child_read(&screen.feed, &screen.head, sizeof(screen.head),
                                 clock_now_us() + WHOLE_WITHIN_US)) {
        fputs("gpuward-top: this is a part of 'gpuward top'; run that\n", stderr);
        return 2;
    }
    choose_locale();
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, 0}; *number; number++)
        sigaction(*number, &(struct sigaction){.sa_handler = on_signal}, NULL);
    if (!(terminal = newterm(NULL, stdout, stdin))) {
        fputs("gpuward: this node does not know your terminal; set TERM=xterm, or use --once\n",
              stderr);
        return 1;
    }
    cbreak();
    noecho();
    curs_set(0);
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    choose_styles(&screen);

    bool well = show(&screen);
    endwin();
    delscreen(terminal);
    view_free(&screen.view);
    if (!well)
        fputs("gpuward: the process that reads the GPUs has died; try 'gpuward top --once'\n",
              stderr);
    if (stopped_by && signal(stopped_by, SIG_DFL) != SIG_ERR)
        raise(stopped_by);
    return !well;
}
