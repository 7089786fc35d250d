/* Where the logs of runs go, and how long they stay. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/defaults.h"
#include "base/file.h"
#include "base/stream.h"
#include "cli/cli.h"

/* CLUSTER-TIME-COMMAND-PID.log */
#define LOG_NAME "^[a-z0-9-]+-([0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{6}Z)-[a-z-]+-([0-9]{1,9})\\.log$"
/* Ends a run's first line in a file that the operator named, whatever it is called. */
#define CHOSEN_MARK " (--log)\n"

enum {
    NEWEST_KEPT = 50,
    DAYS_KEPT = 30,
    SECONDS_A_DAY = 24 * 60 * 60
};

struct old_log {
    const char *name, *stamp;
    pid_t process;
};

const char *state_directory(void)
{
    if (!str_empty(getenv("XDG_STATE_HOME")))
        return str_format("%s/gkube", getenv("XDG_STATE_HOME"));
    return path_home() ? str_format("%s/.local/state/gkube", path_home()) : NULL;
}

static const char *stamp_at(millis offset)
{
    return strlist_join(str_split(clock_timestamp(offset), ':'), "");
}

static bool is_first_line(const char *line)
{
    return clock_since(line) != NEVER && str_starts(strchr(line, ' '), " gkube ");
}

/* Release 0.1.0 locks no log, so one without its last line also waits for its process to end. */
static bool run_has_ended(FILE *file, pid_t process)
{
    char *line = NULL;
    size_t size = 0;
    bool is_ours = getline(&line, &size, file) > 0 && is_first_line(line), has_end = false;
    for (bool more = is_ours; more && is_ours; more = getline(&line, &size, file) > 0) {
        is_ours = !str_ends(line, CHOSEN_MARK);
        has_end = str_starts(line + strspn(line, " 0123456789."), "exit status ");
    }
    free(line);
    return is_ours && !ferror(file) && (has_end || (kill(process, 0) && errno == ESRCH));
}

static void remove_if_unused(int directory, const struct old_log *log)
{
    struct stat status;
    if (fstatat(directory, log->name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() ||
        status.st_mtime > time(NULL) - (time_t)DAYS_KEPT * SECONDS_A_DAY)
        return;
    /* NFS gives an exclusive lock only to a writer. */
    int descriptor = openat(directory, log->name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return;
    FILE *file = fdopen(descriptor, "r");
    if (!file) {
        close(descriptor);
        return;
    }
    if (!flock(descriptor, LOCK_EX | LOCK_NB) && run_has_ended(file, log->process))
        unlinkat(directory, log->name, 0);
    fclose(file);
}

static int newest_first(const void *a, const void *b)
{
    return strcmp(((const struct old_log *)b)->stamp, ((const struct old_log *)a)->stamp);
}

static struct old_log *list_logs(DIR *directory, size_t *count)
{
    struct old_log *logs = NULL;
    regex_t pattern;
    if (regcomp(&pattern, LOG_NAME, REG_EXTENDED))
        return NULL;
    regmatch_t parts[3];
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (regexec(&pattern, entry->d_name, LENGTH(parts), parts, 0))
            continue;
        const char *name = str_copy(entry->d_name);
        APPEND(logs, *count) = (struct old_log){name, name + parts[1].rm_so,
                                                (pid_t)strtol(name + parts[2].rm_so, NULL, 10)};
    }
    regfree(&pattern);
    return logs;
}

/* What cannot be removed stays: that is no reason to fail a run. */
static void prune(const char *path)
{
    SCRATCH(scratch);
    struct stat status;
    DIR *directory = lstat(path, &status) || !S_ISDIR(status.st_mode) ? NULL : opendir(path);
    if (!directory)
        return;
    size_t count = 0;
    struct old_log *logs = list_logs(directory, &count);
    if (logs)
        qsort(logs, count, sizeof(*logs), newest_first);
    const char *oldest_kept = stamp_at(-SECONDS(DAYS_KEPT) * SECONDS_A_DAY);
    for (size_t i = NEWEST_KEPT; logs && i < count; i++)
        if (strcmp(logs[i].stamp, oldest_kept) < 0)
            remove_if_unused(dirfd(directory), &logs[i]);
    closedir(directory);
}

static FILE *open_private(const char *path, int flags)
{
    struct error ignored = {0};
    directory_create(path_directory(path), &ignored);
    int descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600);
    /* The lock tells other runs that this one is still going. */
    if (descriptor >= 0 && flags & O_EXCL)
        flock(descriptor, LOCK_EX | LOCK_NB);
    return stream_open(descriptor);
}

/* A CI job may have no home directory, or one that it cannot write to. */
static FILE *open_default(const char *name, const char **path)
{
    if (state_directory()) {
        *path = str_format("%s/%s", state_directory(), name);
        FILE *log = open_private(*path, O_EXCL);
        prune(state_directory());
        if (log)
            return log;
    }
    *path = str_format("%s/gkube-%s", str_or(getenv("TMPDIR"), "/tmp"), name);
    return open_private(*path, O_EXCL);
}

FILE *log_open(const struct options *options, const char *cluster, const char **path,
               struct error *err)
{
    const char *command = options->command->name;
    const char *name =
        str_format("%s-%s-%s-%ld.log", cluster, stamp_at(0), command, (long)getpid());
    *path = options->log;
    FILE *log = options->log ? open_private(options->log, 0) : open_default(name, path);
    if (!log) {
        error_set(err, ERROR_USAGE, "cannot write the log %s: %s", *path, strerror(errno));
        error_set_hint(err, "choose another place with --log FILE");
        return NULL;
    }
    fprintf(log, "%s gkube " GKUBE_VERSION " %s %s%s", clock_timestamp(0), command,
            options->inventory, options->log ? CHOSEN_MARK : "\n");
    return log;
}
