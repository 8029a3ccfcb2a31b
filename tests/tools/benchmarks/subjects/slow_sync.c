/* Preload it, and every sync takes a millisecond longer, as on a network disk. */
#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

int fsync(int file) { usleep(1000); return syscall(SYS_fsync, file); }
int fdatasync(int file) { usleep(1000); return syscall(SYS_fdatasync, file); }
