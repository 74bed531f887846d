// Direct reads and writes from several threads. Prints how many succeeded, as JSON.
// Usage: ioload PATH r|rw COUNT SIZE DEPTH GAP_MS EVERY
// Each EVERY-th operation reads from the far region, where a scenario may have put its fault.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { near_bytes = 1 << 20, far_offset = 2 << 20, most_threads = 64 };

static int file, with_writes, count, size, gap_ms, every;
static atomic_int next, reads, writes, far_reads, failures;

static void* work(void* unused) {
  char* buffer = aligned_alloc(4096, size);
  memset(buffer, 0, size);
  for (int index; (index = next++) < count; usleep(gap_ms * 1000)) {
    const int far = every != 0 && index % every == every - 1;
    const int writing = with_writes && !far && index % 2 == 0;
    const off_t offset = (off_t)index * size % near_bytes + (far ? far_offset : 0);
    const ssize_t done =
        writing ? pwrite(file, buffer, size, offset) : pread(file, buffer, size, offset);
    ++*(writing ? &writes : &reads);
    far_reads += far;
    failures += done != size;
  }
  free(buffer);
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 8 || atoi(argv[5]) > most_threads) return 2;
  with_writes = strcmp(argv[2], "rw") == 0;
  count = atoi(argv[3]);
  size = atoi(argv[4]);
  const int depth = atoi(argv[5]);
  gap_ms = atoi(argv[6]);
  every = atoi(argv[7]);
  file = open(argv[1], O_DIRECT | (with_writes ? O_RDWR : O_RDONLY));
  if (file < 0) {
    perror(argv[1]);
    return 1;
  }
  pthread_t threads[most_threads];
  for (int each = 0; each < depth; ++each) pthread_create(&threads[each], NULL, work, NULL);
  for (int each = 0; each < depth; ++each) pthread_join(threads[each], NULL);
  printf("{\"reads\": %d, \"writes\": %d, \"far_reads\": %d, \"failures\": %d}\n", reads, writes,
         far_reads, failures);
  return 0;
}
