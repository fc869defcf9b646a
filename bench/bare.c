/* The least that a broker can do, to show what the kernel charges for deciding per call.
 *
 * It traps the everyday calls that Paddock traps, copies each path, and performs each open, as any
 * broker must that is not to be raced. It lets all other calls continue, which is cheaper than
 * performing them. Its threads wait as Paddock's do. It resolves, judges, records and saves nothing,
 * and it is no sandbox.
 *
 *   bare -- COMMAND...
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define RETURN(action) BPF_STMT(BPF_RET, SECCOMP_RET_##action)
#define TRAP(call) BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), RETURN(USER_NOTIF)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
enum { WAIT_KILLABLE_RECV = 32, SET_FLAGS = 0x40082104, SYNC_WAKE_UP = 1 };

static struct sock_filter filter[] = {
    LOAD(nr),
    TRAP(execve), TRAP(connect), TRAP(utimensat), TRAP(fchmod), TRAP(unlinkat), TRAP(mkdirat),
#ifdef SYS_unlink
    TRAP(unlink), TRAP(mkdir), TRAP(rename), TRAP(chmod),
#endif
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 3),
    LOAD(args[2]),
    BPF_JUMP(BPF_JMP | BPF_JSET, O_DIRECTORY | O_PATH, 1, 0),
    RETURN(USER_NOTIF),
    RETURN(ALLOW),
};
static int listener;

/* Returns the descriptor or minus the error, or 0 where only the caller knows what the path means. */
static int open_for(const struct seccomp_notif *call) {
    char path[257] = {0};
    struct iovec here = {path, 256}, there = {(void *)call->data.args[1], 256};
    if ((int)call->data.args[0] != AT_FDCWD || process_vm_readv(call->pid, &here, 1, &there, 1, 0) < 0)
        return 0;
    if (strlen(path) == 256 || !strncmp(path, "/proc/", 6) || !strncmp(path, "/dev/", 5)) return 0;
    int fd = open(path, call->data.args[2], call->data.args[3]);
    return fd >= 0 ? fd : errno == ENOENT && *path != '/' ? 0 : -errno;
}

static void *serve(void *unused) {
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call)) continue;
        int fd = call.data.nr == SYS_openat ? open_for(&call) : 0;
        if (fd > 0) {
            struct seccomp_notif_addfd gift = {
                call.id, SECCOMP_ADDFD_FLAG_SEND, fd, 0, call.data.args[2] & O_CLOEXEC};
            ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
            close(fd);
        } else {
            struct seccomp_notif_resp reply = {call.id, 0, fd, fd ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
            ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
        }
    }
    return unused;
}

int main(int count, char **arguments) {
    int channel[2], status;
    if (count < 3 || pipe2(channel, O_CLOEXEC)) return 125;
    pid_t child = fork();
    if (!child) {
        struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        int flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | WAIT_KILLABLE_RECV;
        listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
        if (write(channel[1], &listener, sizeof listener) > 0) execvp(arguments[2], arguments + 2);
        return 127;
    }
    if (read(channel[0], &listener, sizeof listener) <= 0) return 125;
    listener = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, child, 0), listener, 0);
    ioctl(listener, SET_FLAGS, SYNC_WAKE_UP);
    pthread_t receiver;
    for (int n = 0; n < 2; n++)
        if (listener < 0 || pthread_create(&receiver, NULL, serve, NULL)) return perror("bare"), 125;
    waitpid(child, &status, 0);
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 125);
}
