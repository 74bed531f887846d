// A stand-in for libibverbs with one device, mlx5_7, whose second port is InfiniBand. Each datagram
// that arrives at the Unix socket $VERBS_WIRE is a sniffed frame. It aborts where a real library or
// adapter would refuse a call, and keeps a completion channel's rule of one event for each arming.
//
// $VERBS_FAULT names a step that fails: "rights", "flow" or "memlock".
// Preloaded, it also moves the time of day by the seconds that the file $VERBS_CLOCK holds.
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#undef ibv_query_port
#undef ibv_reg_mr

enum { most_receives = 16384, local_key = 0x1234 };

static struct ibv_device device = {.name = "mlx5_7"};
static struct ibv_device* devices[] = {&device, NULL};
static struct verbs_context context;
static struct ibv_comp_channel channel;
static struct ibv_pd domain;
static struct ibv_cq cq;
static struct ibv_qp qp;
static struct ibv_mr region;
static struct ibv_flow flow;
static struct {
  uint64_t id;
  struct ibv_sge buffer;
} receives[most_receives];
static unsigned posted, completed, depth, unacknowledged_events, objects;
static int wire = -1;

static int fails(const char* step, int error) {
  const char* fault = getenv("VERBS_FAULT");
  if (fault == NULL || strcmp(fault, step) != 0) return 0;
  errno = error;
  return 1;
}

int clock_gettime(clockid_t clock, struct timespec* time) {
  const int result = (int)syscall(SYS_clock_gettime, clock, time);
  const char* path = getenv("VERBS_CLOCK");
  FILE* file = clock == CLOCK_REALTIME && path != NULL ? fopen(path, "r") : NULL;
  if (file == NULL) return result;
  long seconds = 0;
  if (fscanf(file, "%ld", &seconds) == 1) time->tv_sec += seconds;
  fclose(file);
  return result;
}

static int post_recv(struct ibv_qp* to, struct ibv_recv_wr* request, struct ibv_recv_wr** refused) {
  const struct ibv_sge buffer = request->sg_list[0];
  assert(to->state != IBV_QPS_RESET && posted - completed < depth && refused != NULL);
  assert(buffer.lkey == local_key && buffer.addr >= (uintptr_t)region.addr &&
         buffer.addr + buffer.length <= (uintptr_t)region.addr + region.length);
  receives[posted % most_receives].id = request->wr_id;
  receives[posted++ % most_receives].buffer = buffer;
  return 0;
}

static int poll_cq(struct ibv_cq* queue, int most, struct ibv_wc* done) {
  assert(queue == &cq);
  int count = 0;
  for (; count < most && completed != posted; ++count) {
    const struct ibv_sge buffer = receives[completed % most_receives].buffer;
    const ssize_t size = recv(wire, (void*)buffer.addr, buffer.length, MSG_DONTWAIT | MSG_TRUNC);
    if (size < 0) break;
    done[count] =
        (struct ibv_wc){.wr_id = receives[completed++ % most_receives].id,
                        .status = size > buffer.length ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS,
                        .opcode = IBV_WC_RECV,
                        .byte_len = size};
  }
  return count;
}

static int watch_wire(uint32_t events) {
  return epoll_ctl(channel.fd, EPOLL_CTL_MOD, wire, &(struct epoll_event){.events = events});
}

static int req_notify_cq(struct ibv_cq* queue, int solicited_only) {
  assert(queue == &cq && !solicited_only);
  return watch_wire(EPOLLIN | EPOLLONESHOT);
}

static struct ibv_flow* create_flow(struct ibv_qp* to, struct ibv_flow_attr* rule) {
  assert(to->state == IBV_QPS_RTR && rule->type == IBV_FLOW_ATTR_SNIFFER);
  assert(rule->size == sizeof *rule && rule->num_of_specs == 0 && rule->port != 0);
  if (fails("flow", EOPNOTSUPP)) return NULL;
  struct sockaddr_un address = {AF_UNIX};
  strncpy(address.sun_path, getenv("VERBS_WIRE"), sizeof address.sun_path - 1);
  unlink(address.sun_path);
  if (bind(wire, (struct sockaddr*)&address, sizeof address) != 0) return NULL;
  ++objects;
  flow.context = &context.context;
  return &flow;
}

static int release(void) {
  --objects;
  return 0;
}

static int destroy_flow(struct ibv_flow* old) { return old == &flow ? release() : EINVAL; }

struct ibv_device** ibv_get_device_list(int* count) {
  if (count != NULL) *count = 1;
  return devices;
}

void ibv_free_device_list(struct ibv_device** list) { assert(list == devices); }
const char* ibv_get_device_name(struct ibv_device* named) { return named->name; }

struct ibv_context* ibv_open_device(struct ibv_device* chosen) {
  context = (struct verbs_context){
      .ibv_create_flow = create_flow,
      .ibv_destroy_flow = destroy_flow,
      .sz = sizeof context,
      .context = {
          .device = chosen,
          .ops = {.poll_cq = poll_cq, .req_notify_cq = req_notify_cq, .post_recv = post_recv},
          .abi_compat = __VERBS_ABI_IS_EXTENDED}};
  posted = completed = 0;
  wire = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  return &context.context;
}

int ibv_close_device(struct ibv_context* old) {
  assert(old == &context.context && objects == 0);
  return close(wire);
}

int ibv_query_port(struct ibv_context* of, uint8_t port, struct _compat_ibv_port_attr* into) {
  if (of != &context.context || port < 1 || port > 2) return EINVAL;
  struct ibv_port_attr* attributes = (struct ibv_port_attr*)into;
  attributes->state = IBV_PORT_ACTIVE;
  attributes->link_layer = port == 1 ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

struct ibv_pd* ibv_alloc_pd(struct ibv_context* of) {
  ++objects;
  domain.context = of;
  return &domain;
}

struct ibv_comp_channel* ibv_create_comp_channel(struct ibv_context* of) {
  ++objects;
  channel = (struct ibv_comp_channel){.context = of, .fd = epoll_create1(EPOLL_CLOEXEC)};
  epoll_ctl(channel.fd, EPOLL_CTL_ADD, wire, &(struct epoll_event){.events = EPOLLONESHOT});
  return &channel;
}

struct ibv_mr* ibv_reg_mr(struct ibv_pd* in, void* address, size_t length, int access) {
  assert(in == &domain && (access & IBV_ACCESS_LOCAL_WRITE) != 0);
  // The usual limit on locked memory is 8 MiB.
  errno = ENOMEM;
  if (length > 8 << 20 || fails("memlock", ENOMEM)) return NULL;
  ++objects;
  region = (struct ibv_mr){.addr = address, .length = length, .lkey = local_key};
  return &region;
}

struct ibv_cq* ibv_create_cq(struct ibv_context* of, int entries, void* tag,
                             struct ibv_comp_channel* events, int vector) {
  assert(vector == 0);
  ++objects;
  cq = (struct ibv_cq){.context = of, .channel = events, .cq_context = tag, .cqe = entries};
  return &cq;
}

int ibv_get_cq_event(struct ibv_comp_channel* from, struct ibv_cq** queue, void** tag) {
  const int timeout = fcntl(from->fd, F_GETFL) & O_NONBLOCK ? 0 : -1;
  if (epoll_wait(from->fd, &(struct epoll_event){0}, 1, timeout) != 1) {
    errno = EAGAIN;
    return -1;
  }
  ++unacknowledged_events;
  *queue = &cq;
  *tag = cq.cq_context;
  return 0;
}

void ibv_ack_cq_events(struct ibv_cq* queue, unsigned count) {
  assert(queue == &cq);
  unacknowledged_events -= count;
}

struct ibv_qp* ibv_create_qp(struct ibv_pd* in, struct ibv_qp_init_attr* shape) {
  depth = shape->cap.max_recv_wr;
  assert(shape->qp_type == IBV_QPT_RAW_PACKET && shape->recv_cq == &cq && shape->send_cq == &cq);
  assert(depth <= most_receives && depth <= (unsigned)cq.cqe);
  if (fails("rights", EPERM)) return NULL;
  ++objects;
  qp = (struct ibv_qp){.context = in->context, .state = IBV_QPS_RESET};
  return &qp;
}

int ibv_modify_qp(struct ibv_qp* which, struct ibv_qp_attr* to, int mask) {
  const int needed = to->qp_state == IBV_QPS_INIT ? IBV_QP_STATE | IBV_QP_PORT : IBV_QP_STATE;
  if (mask != needed || to->qp_state != which->state + 1 || to->port_num > 2) return EINVAL;
  which->state = to->qp_state;
  return 0;
}

int ibv_destroy_qp(struct ibv_qp* old) { return old == &qp ? release() : EINVAL; }
int ibv_dereg_mr(struct ibv_mr* old) { return old == &region ? release() : EINVAL; }
int ibv_dealloc_pd(struct ibv_pd* old) { return old == &domain ? release() : EINVAL; }
int ibv_destroy_comp_channel(struct ibv_comp_channel* old) { return close(old->fd) + release(); }

int ibv_destroy_cq(struct ibv_cq* old) {
  // A real library waits here for ever for events that were not acknowledged.
  assert(old == &cq && unacknowledged_events == 0);
  return release();
}
