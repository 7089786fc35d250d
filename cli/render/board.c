/*
 * Events update the rows, and a thread redraws them ten times a second. The board's lock guards
 * the rows and the screen, and is held from board_pause() to board_resume().
 */
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/render/render.h"
#include "format/hostlist.h"

enum {
    BAR_WIDTH = 16,
    NAME_WIDTH = 32,
    MOST_UNFOLDED = 16
};

struct board {
    const struct cluster *cluster;
    struct board_row *rows; /* one for each host; those not heard from have no name */
    millis began;
    size_t lines_drawn;
    bool closing;
    pthread_mutex_t lock;
    pthread_cond_t closed;
    pthread_t thread;
};

/* Hosts that are at the same point, when there are too many for a line each. */
struct group {
    struct board_row row;
    struct strlist names;
};

static void add_to_group(struct group **groups, size_t *count, const struct board_row *row,
                         bool fold)
{
    for (size_t i = 0; fold && i < *count; i++) {
        struct group *group = &(*groups)[i];
        if (str_equal(group->row.activity, row->activity) && group->row.outcome == row->outcome) {
            strlist_add(&group->names, row->name);
            group->row.done = MIN(group->row.done, row->done);
            group->row.ended = MAX(group->row.ended, row->ended);
            return;
        }
    }
    struct group group = {.row = *row};
    strlist_add(&group.names, row->name);
    APPEND(*groups, *count) = group;
}

/* Cuts between characters, never inside one. */
static const char *fitted(const char *text, size_t width)
{
    if (strlen(text) <= width)
        return text;
    size_t length = width > 3 ? width - 3 : 0;
    while (length && (text[length] & 0xc0) == 0x80)
        length--;
    return str_format("%.*s%.*s", (int)length, text, (int)MIN(width, 3), "...");
}

static const char *line_for(const struct board_row *row, size_t name_width, millis elapsed,
                            size_t width)
{
    size_t filled = row->outcome && row->outcome < OUTCOME_SKIPPED ? BAR_WIDTH
                    : row->total ? row->done * BAR_WIDTH / row->total
                                 : 0;
    const char *line =
        str_format("%-*s  [%-*.*s] %6s  %s", (int)name_width, fitted(row->name, name_width),
                   BAR_WIDTH, (int)filled, "################",
                   duration_text(row->ended ? row->ended : elapsed), row->activity);
    return paint(stderr, outcome_color(row->outcome), fitted(line, width));
}

struct strlist board_lines(const struct board_row *rows, size_t count, millis elapsed, size_t width,
                           size_t height)
{
    size_t shown = 0, group_count = 0, name_width = 0;
    for (size_t i = 0; i < count; i++)
        shown += rows[i].name != NULL;
    struct group *groups = NULL;
    for (size_t i = 0; i < count; i++)
        if (rows[i].name)
            add_to_group(&groups, &group_count, &rows[i],
                         shown > MIN(height, (size_t)MOST_UNFOLDED));

    for (size_t i = 0; i < group_count; i++) {
        groups[i].row.name = hostlist_fold(groups[i].names);
        name_width =
            MAX(name_width, MIN(strlen(groups[i].row.name), MIN((size_t)NAME_WIDTH, width / 3)));
    }

    struct strlist lines = {0};
    size_t drawn = group_count > height ? height - 1 : group_count, left_out = 0;
    for (size_t i = 0; i < group_count; i++) {
        if (i < drawn)
            strlist_add(&lines, line_for(&groups[i].row, name_width, elapsed, width));
        else
            left_out += groups[i].names.count;
    }
    if (left_out)
        strlist_add(&lines, fitted(str_format("and %zu more", left_out), width));
    return lines;
}

static void show(struct board *board, struct strlist lines)
{
    struct strbuf screen = {0};
    strbuf_add(&screen, board->lines_drawn ? str_format("\r\033[%zuA", board->lines_drawn) : "\r");
    STRLIST_EACH(line, lines)
        strbuf_addf(&screen, "%s\033[K\n", line);
    fprintf(stderr, "%s\033[J", screen.data);
    board->lines_drawn = lines.count;
}

static void draw(struct board *board)
{
    SCRATCH(scratch);
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) || size.ws_col < 2 || size.ws_row < 2)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    show(board, board_lines(board->rows, board->cluster->host_count, clock_now() - board->began,
                            size.ws_col - 1U, size.ws_row - 1U));
}

static void *animate(void *context)
{
    struct board *board = context;
    pthread_mutex_lock(&board->lock);
    /* After Ctrl-C the terminal has moved the cursor, and plain lines take over. */
    while (!board->closing && !interrupt_requested()) {
        draw(board);
        clock_wait(&board->closed, &board->lock, 100);
    }
    pthread_mutex_unlock(&board->lock);
    return NULL;
}

struct board *board_new(const struct cluster *cluster)
{
    struct board *board = NEW(struct board);
    board->cluster = cluster;
    board->began = clock_now();
    board->rows = NEW_ARRAY(struct board_row, cluster->host_count);

    pthread_mutex_init(&board->lock, NULL);
    pthread_cond_init(&board->closed, NULL);
    return pthread_create(&board->thread, NULL, animate, board) ? NULL : board;
}

/* Several steps can run on a host at once: the line shows the one that acted last and still runs.
 */
static void track_activity(struct board_row *row, const struct event *event)
{
    const char *prefix = str_format("%s: ", event->step);
    size_t kept = 0;
    for (size_t i = 0; i < row->running_count; i++)
        if (!str_starts(row->running[i], prefix) && !str_starts(row->running[i], "cloud: "))
            memmove(row->running[kept++], row->running[i], sizeof(row->running[i]));
    if (event->type == EVENT_ACTION && !str_equal(event->step, "connect") &&
        kept < LENGTH(row->running))
        snprintf(row->running[kept++], sizeof(row->running[0]), "%s%s", prefix, event->message);
    row->running_count = kept;

    const char *idle = event->type == EVENT_ACTION ? event->message : "waiting";
    snprintf(row->activity, sizeof(row->activity), "%s", kept ? row->running[kept - 1] : idle);
}

void board_update(struct board *board, const struct event *event)
{
    /* In a cloud, each run has hosts of its own. */
    const struct cluster *cluster = board->cluster;
    const struct host *host = event->host;
    if (host && (uintptr_t)host - (uintptr_t)cluster->hosts >= cluster->host_count * sizeof(*host))
        host = cluster_host(cluster, host->name);
    if (!host)
        return;
    pthread_mutex_lock(&board->lock);
    struct board_row *row = &board->rows[host - cluster->hosts];
    row->name = host->name;
    if (event->type == EVENT_ACTION) {
        row->outcome = OUTCOME_PENDING;
        row->ended = 0;
    }
    if (event->type == EVENT_ACTION || event->type == EVENT_STEP_DONE)
        track_activity(row, event);
    if (event->type == EVENT_STEP_DONE && event->outcome < OUTCOME_SKIPPED) {
        row->done = event->steps_done;
        row->total = event->step_count;
    }
    if (event->type == EVENT_HOST_DONE) {
        row->outcome = event->outcome;
        row->ended = clock_now() - board->began;
        snprintf(row->activity, sizeof(row->activity), "%s",
                 str_or(event->message, outcome_name(event->outcome)));
    }
    pthread_mutex_unlock(&board->lock);
}

void board_pause(struct board *board)
{
    if (!board)
        return;
    pthread_mutex_lock(&board->lock);
    if (!interrupt_requested())
        show(board, (struct strlist){0});
}

void board_resume(struct board *board)
{
    if (board)
        pthread_mutex_unlock(&board->lock);
}

void board_free(struct board *board, bool keep)
{
    if (!board)
        return;
    board_pause(board);
    /* A control-plane node that was only read has nothing to show at the end. */
    for (size_t i = 0; i < board->cluster->host_count; i++)
        if (!board->rows[i].outcome)
            board->rows[i].name = NULL;
    if (keep && !interrupt_requested())
        draw(board);
    board->closing = true;
    pthread_cond_signal(&board->closed);
    board_resume(board);
    pthread_join(board->thread, NULL);
}
