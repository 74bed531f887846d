#include "analysis/evidence/logs/error_kinds.h"

#include <string>
#include <utility>

#include "analysis/evidence/text/scan.h"

namespace rdmascope::evidence {
namespace {

constexpr std::string_view capture_both_ends =
    "Capture on both hosts, from before the failure until the error is logged, and compare the two "
    "with `rdmascope path`. A snap length of 128 is enough. Take `rdmascope snapshot` on both "
    "before "
    "and after.";
constexpr std::string_view capture_either_end =
    "Capture on either host while the job fails, with a snap length of at least 128.";

ErrorKind local_status(std::uint8_t status, std::string_view name, std::string_view text,
                       std::string_view meaning) {
  return {status,
          name,
          text,
          meaning,
          "Usually nothing, since the fault is inside this host. Its QP falls silent, so the peer "
          "may log status 12 some seconds later.",
          "A capture will not help. Read this host's kernel log, and check the program's buffers, "
          "keys and work requests."};
}

std::vector<ErrorKind> make_completion_statuses() {
  constexpr std::string_view only_rd =
      "An error of the reliable datagram transport, which common adapters do not implement.";
  return {
      {0, "IBV_WC_SUCCESS", "success", "The work request completed. It is no error.",
       "On RC, a request and its ACK or response.", "Nothing."},
      {1,
       "IBV_WC_LOC_LEN_ERR",
       "local length error",
       "A message did not fit: a SEND arrived that is longer than the receive buffer posted for "
       "it, "
       "or a request was longer than the port allows.",
       "For a SEND that is too long, this host answers with an invalid request NAK, and the sender "
       "logs status 9.",
       capture_either_end,
       {"fatal-nak", "mtu-mismatch", "iwarp-terminate"}},
      local_status(2, "IBV_WC_LOC_QP_OP_ERR", "local QP operation error",
                   "The adapter found the work request inconsistent with its QP: an opcode or a "
                   "number of segments that the QP does not allow."),
      local_status(3, "IBV_WC_LOC_EEC_OP_ERR", "local EE context operation error", only_rd),
      local_status(4, "IBV_WC_LOC_PROT_ERR", "local protection error",
                   "The adapter could not use a local buffer: its key is wrong, or the memory is "
                   "not registered or no longer is. With GPU memory, check PCIe ACS, the IOMMU and "
                   "the peer-memory driver."),
      {5,
       "IBV_WC_WR_FLUSH_ERR",
       "Work Request Flushed Error",
       "The QP was already in the error state, so this request was thrown away. It is a "
       "consequence: "
       "look for the first error with another status, on this host or on its peer. A QP that is "
       "shut down with requests outstanding flushes them too.",
       "Nothing of its own.",
       "What the first error calls for.",
       {"fatal-nak", "no-response", "iwarp-terminate", "receiver-not-ready"},
       true},
      local_status(6, "IBV_WC_MW_BIND_ERR", "memory management operation error",
                   "Binding a memory window, or registering or invalidating memory, failed."),
      {7,
       "IBV_WC_BAD_RESP_ERR",
       "bad response error",
       "The responder answered with an opcode that does not fit the request.",
       "A response of the wrong kind or length for its PSN.",
       capture_either_end,
       {"protocol-violation", "malformed-packet", "mtu-mismatch"}},
      {8,
       "IBV_WC_LOC_ACCESS_ERR",
       "local access error",
       "A peer's WRITE with immediate was aimed at memory that it may not use.",
       "This host answers with a remote access NAK, and the peer logs status 10.",
       capture_either_end,
       {"fatal-nak", "iwarp-terminate"}},
      {9,
       "IBV_WC_REM_INV_REQ_ERR",
       "remote invalid request error",
       "The responder refused the request as invalid: a SEND longer than its receive buffer, an "
       "operation that its QP does not allow, too many READs at once, or another path MTU.",
       "A NAK with code 1 (AETH syndrome 0x61), after which both QPs stop.",
       capture_either_end,
       {"fatal-nak", "mtu-mismatch", "iwarp-terminate"}},
      {10,
       "IBV_WC_REM_ACCESS_ERR",
       "remote access error",
       "The responder refused a READ, WRITE or atomic: the key is wrong or stale, or the address "
       "or "
       "length lies outside the region. Often the peer has freed the memory or is exiting.",
       "A NAK with code 2 (AETH syndrome 0x62). The request's RETH shows the key and the address.",
       capture_either_end,
       {"fatal-nak", "iwarp-terminate"}},
      {11,
       "IBV_WC_REM_OP_ERR",
       "remote operation error",
       "The responder could not carry out a valid request, because of a fault of its own such as a "
       "bad receive buffer. Its log has the cause.",
       "A NAK with code 3 (AETH syndrome 0x63).",
       capture_either_end,
       {"fatal-nak", "iwarp-terminate"}},
      {12,
       "IBV_WC_RETRY_EXC_ERR",
       "transport retry counter exceeded",
       "This host sent a request again and again, got no acknowledgement, and gave up. At the "
       "start "
       "of a job, the hosts usually cannot reach each other: a wrong GID index, a filter on UDP "
       "4791, or too small an MTU. Later on, the peer's process has died, a link is down, or "
       "pauses "
       "or loss lasted through every retry.",
       "The same PSN is sent up to 8 times, an ACK timeout apart, with no answer. If only large "
       "packets go unanswered, it is the MTU. If the peer's capture has the requests, its QP is "
       "gone or its ACKs are lost.",
       capture_both_ends,
       {"no-response", "mtu-mismatch", "unanswered-requests", "outage", "pfc-deadlock",
        "pfc-storm"}},
      {13,
       "IBV_WC_RNR_RETRY_EXC_ERR",
       "RNR retry counter exceeded",
       "The peer had no receive buffer posted, as many times in a row as this QP's rnr_retry "
       "allows. The network is working, and the receiving program is behind.",
       "Each try of one SEND, or WRITE with immediate, draws an RNR NAK.",
       capture_either_end,
       {"receiver-not-ready"}},
      local_status(14, "IBV_WC_LOC_RDD_VIOL_ERR", "local RDD violation error", only_rd),
      local_status(15, "IBV_WC_REM_INV_RD_REQ_ERR", "remote invalid RD request", only_rd),
      {16,
       "IBV_WC_REM_ABORT_ERR",
       "aborted error",
       "The operation was aborted part-way.",
       "A message that stops before its last packet, if anything.",
       capture_either_end,
       {"fatal-nak", "iwarp-terminate"}},
      local_status(17, "IBV_WC_INV_EECN_ERR", "invalid EE context number", only_rd),
      local_status(18, "IBV_WC_INV_EEC_STATE_ERR", "invalid EE context state", only_rd),
      local_status(19, "IBV_WC_FATAL_ERR", "fatal error", "The adapter or its driver failed."),
      {20,
       "IBV_WC_RESP_TIMEOUT_ERR",
       "response timeout error",
       "No response came in time. The kernel gives it for management datagrams.",
       "A request, perhaps repeated, with no answer.",
       capture_both_ends,
       {"no-response", "unanswered-requests"}},
      local_status(21, "IBV_WC_GENERAL_ERR", "general error",
                   "An error that the driver has no better status for. The vendor error may tell."),
      local_status(22, "IBV_WC_TM_ERR", "TM error", "The adapter's tag matching failed."),
      local_status(23, "IBV_WC_TM_RNDV_INCOMPLETE", "TM software rendezvous",
                   "Tag matching left a rendezvous for software to finish."),
  };
}

/// By OtherError.
std::vector<ErrorKind> make_other_errors() {
  return {
      {.text = "completion with an error",
       .meaning = "A work request failed, with a status that the line does not give or that verbs "
                  "does not define.",
       .on_the_wire = "That depends on the status. The lines around it may have one.",
       .what_to_capture = capture_both_ends,
       .rules = {"no-response", "fatal-nak", "receiver-not-ready"}},
      {.text = "a peer's request was refused",
       .meaning = "This host refused a request, as invalid or for its key or address, and its QP "
                  "stopped. The peer logs status 9 or 10.",
       .on_the_wire = "A NAK with code 1 or 2 from this host.",
       .what_to_capture = capture_either_end,
       .rules = {"fatal-nak", "mtu-mismatch", "iwarp-terminate"}},
      {.text = "a queue or the adapter failed",
       .meaning = "The adapter stopped a queue, or itself, for a cause inside this host, such as a "
                  "completion queue that overflowed.",
       .on_the_wire = "The host falls silent, so its peers may log status 12 some seconds later.",
       .what_to_capture = "A capture will not help. Read this host's kernel log."},
      {.text = "the port went down",
       .meaning = "The adapter lost its link. A job survives that only if the link is back before "
                  "the QPs run out of retries.",
       .on_the_wire = "All traffic of this port stops, and its peers retry.",
       .what_to_capture = "Capture on a peer. Read the link's error counters at both of its ends.",
       .rules = {"outage", "no-response", "link-down"}},
      {.text = "a QP could not be connected",
       .meaning = "ibv_modify_qp failed. On RoCE, a timeout or an unreachable network there means "
                  "that the peer's GID could not be resolved to an Ethernet address: check the GID "
                  "index and the routes.",
       .on_the_wire = "No RDMA packet. ARP or neighbour solicitations may go unanswered.",
       .what_to_capture = "Capture ARP and ICMPv6 on this host's RDMA interface."},
      {.text = "connection rejected",
       .meaning = "The peer refused the connection. Reason 8 means that nothing listens on that "
                  "port, and 28 that the listening program said no.",
       .on_the_wire = "A CM request, answered by a reject that carries the reason.",
       .what_to_capture = "Capture whole packets on either host while it connects.",
       .rules = {"connection-failed"}},
      {.text = "NVMe command timed out",
       .meaning = "A command got no completion within the I/O timeout, so the host resets the "
                  "connection.",
       .on_the_wire = "If the command's SEND was acknowledged, the target holds it. If it was "
                      "retried, the path or the target's adapter is at fault.",
       .what_to_capture = "Capture on the initiator, with a snap length of at least 160.",
       .rules = {"storage-stall", "no-response", "unanswered-requests", "outage", "storage-slow"},
       .protocol = "nvme"},
      {.text = "iWARP Terminate",
       .meaning = "One end found an error in the other's message and ended the connection.",
       .on_the_wire = "An RDMAP Terminate, which quotes the headers of that message.",
       .what_to_capture = "Capture whole packets on either host, from the connection's start.",
       .rules = {"iwarp-terminate"}},
      {.text = "bad MPA CRC",
       .meaning = "An iWARP frame arrived damaged although its TCP checksum was right.",
       .on_the_wire = "An FPDU with a wrong CRC, and then a Terminate.",
       .what_to_capture = "Capture whole packets on both hosts, from the connection's start.",
       .rules = {"bad-crc", "iwarp-terminate"}},
  };
}

}  // namespace

std::span<const ErrorKind> completion_statuses() {
  static const std::vector<ErrorKind> all = make_completion_statuses();
  return all;
}

const ErrorKind& other_error(OtherError error) {
  static const std::vector<ErrorKind> all = make_other_errors();
  return all[static_cast<std::size_t>(error)];
}

const ErrorKind& status_numbered(std::uint64_t status) {
  return status < completion_statuses().size() ? completion_statuses()[status]
                                               : other_error(OtherError::unknown_completion);
}

const ErrorKind* status_called(std::string_view name) {
  const std::string wanted = folded(name);
  for (const ErrorKind& kind : completion_statuses()) {
    // The kernel's names begin with IB_WC_.
    const std::string bare = folded(after(kind.name, "IBV_WC_"));
    for (const char* prefix : {"", "wc", "ibwc", "ibvwc"}) {
      if (wanted == prefix + bare) return &kind;
    }
    if (wanted == folded(kind.text)) return &kind;
  }
  return nullptr;
}

std::optional<std::uint8_t> status_of_mlx5_syndrome(std::uint64_t syndrome) {
  constexpr std::pair<std::uint8_t, std::uint8_t> statuses[] = {
      {0x01, 1}, {0x02, 2},  {0x04, 4},  {0x05, 5},  {0x06, 6},  {0x10, 7}, {0x11, 8},
      {0x12, 9}, {0x13, 10}, {0x14, 11}, {0x15, 12}, {0x16, 13}, {0x22, 16}};
  for (const auto& [known, status] : statuses) {
    if (known == syndrome) return status;
  }
  return std::nullopt;
}

std::string_view mlx5_vendor_error_meaning(std::uint64_t code) {
  if (code == 0x81) return "comes with status 12, and also means that the retries ran out";
  if (code == 0xf9) return "comes with status 5, and only marks a flush after an earlier error";
  return {};
}

}  // namespace rdmascope::evidence
