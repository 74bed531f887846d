#include "model/counters.h"

#include <absl/strings/str_replace.h>

#include <utility>

namespace rdmascope {
namespace {

/// PORT is /sys/class/infiniband/DEVICE/ports/N.
constexpr std::string_view in_hw_counters = "PORT/hw_counters";

/// For what the kernel's connection manager counts.
constexpr decltype(CounterKind::names) in_every_driver(std::string_view name) {
  return {name, name, name, name};
}

// clang-format off
constexpr CounterKind counter_table[] = {
    {CounterId::out_of_sequence, "out-of-sequence", "Requests arrived out of sequence", in_hw_counters,
     {"out_of_sequence", "oos_drop_count", "Rcvd Out of order packets", "out_of_seq_request"}},
    {CounterId::sequence_naks_received, "sequence-naks-received", "Sequence NAKs received", in_hw_counters,
     {"packet_seq_err", "seq_err_naks_rcvd", "Nak Sequence Error", "rcvd_seq_err"}},
    {CounterId::implied_naks, "implied-naks", "READ responses found missing", in_hw_counters,
     {"implied_nak_seq_err", "missing_resp", "Nak Sequence Error Implied", ""}},
    {CounterId::ack_timeouts, "ack-timeouts", "The QP's timer ran out", in_hw_counters,
     {"local_ack_timeout_err", "to_retransmits", "RTO", "completer_retry_err"}},
    {CounterId::adaptive_resends, "adaptive-resends", "Resends ahead of the QP's timer", in_hw_counters,
     {"roce_adp_retrans", "", "", ""}},
    {CounterId::duplicate_requests, "duplicate-requests", "Requests received twice", in_hw_counters,
     {"duplicate_request", "dup_req", "", "duplicate_request"}},
    {CounterId::no_receive_buffer, "no-receive-buffer", "No receive buffer was posted", in_hw_counters,
     {"out_of_buffer", "rx_out_of_buffer", "RNR sent", "send_rnr_err"}},
    {CounterId::rnr_naks_received, "rnr-naks-received", "RNR NAKs received", in_hw_counters,
     {"rnr_nak_retry_err", "rnr_naks_rcvd", "RNR received", "rcvd_rnr_err"}},
    {CounterId::invalid_request_naks, "invalid-request-naks", "Requests refused as invalid", in_hw_counters,
     {"req_remote_invalid_request", "", "", ""}},
    {CounterId::remote_access_naks, "remote-access-naks", "Requests refused access", in_hw_counters,
     {"req_remote_access_errors", "", "", ""}},
    {CounterId::failed_requests, "failed-requests", "Requests that completed with an error", in_hw_counters,
     {"req_cqe_error", "", "", ""}},
    {CounterId::bad_icrcs, "bad-icrcs", "Packets received with a bad ICRC", in_hw_counters,
     {"rx_icrc_encapsulated", "", "CRC errors", ""}},
    {CounterId::ce_received, "ce-received", "Packets received with a CE mark", in_hw_counters,
     {"np_ecn_marked_roce_packets", "rx_ecn_marked_pkts", "RxECNMrkd", ""}},
    {CounterId::cnps_sent, "cnps-sent", "CNPs sent", in_hw_counters,
     {"np_cnp_sent", "tx_cnp_pkts", "cnpSent", ""}},
    {CounterId::cnps_handled, "cnps-handled", "CNPs acted on", in_hw_counters,
     {"rp_cnp_handled", "rx_cnp_pkts", "cnpHandled", ""}},
    {CounterId::cnps_ignored, "cnps-ignored", "CNPs received and not acted on", in_hw_counters,
     {"rp_cnp_ignored", "", "", ""}},
    {CounterId::pause_time_sent, "pause-time-sent", "Time for which the NIC paused its peer", "ethtool -S",
     {"tx_prio{}_pause_duration", "", "", ""}},
    {CounterId::pauses_received, "pauses-received", "PFC frames received", "ethtool -S",
     {"rx_prio{}_pause", "rx_pfc_ena_frames_pri{}", "rx_priority_{}_xoff.nic", ""}},
    {CounterId::ethernet_link_downs, "ethernet-link-downs", "The Ethernet link went down", "ethtool -S",
     {"link_down_events_phy", "", "", ""}},
    {CounterId::port_receive_errors, "port-receive-errors", "Damaged packets at an InfiniBand port", "PORT/counters",
     {"port_rcv_errors", "", "", ""}},
    {CounterId::bad_pkeys, "bad-pkeys", "Packets dropped for their P_Key", "ibv_devinfo -v",
     {"bad_pkey_cntr (ibv_devinfo -v)", "", "", "bad_pkey_cntr (ibv_devinfo -v)"}},
    {CounterId::pkey_violations, "pkey-violations", "The same, read across the subnet", "smpquery portinfo",
     {"P_Key violations in smpquery portinfo", "", "", ""}},
    {CounterId::cm_request_retries, "cm-request-retries", "Connection requests sent again", "PORT",
     in_every_driver("cm_tx_retries/req")},
    {CounterId::cm_reply_retries, "cm-reply-retries", "Connection replies sent again", "PORT",
     in_every_driver("cm_tx_retries/rep")},
    {CounterId::cm_lookup_retries, "cm-lookup-retries", "Lookups sent again", "PORT",
     in_every_driver("cm_tx_retries/sidr_req")},
    {CounterId::cm_rejects_received, "cm-rejects-received", "Rejects received", "PORT",
     in_every_driver("cm_rx_msgs/rej")},
    {CounterId::cm_lookup_replies_received, "cm-lookup-replies-received", "Answers to lookups received", "PORT",
     in_every_driver("cm_rx_msgs/sidr_rep")},
    {CounterId::tcp_resends, "tcp-resends", "TCP segments sent again", "nstat",
     {"TcpRetransSegs (nstat), or the adapter's own TCP counters", "", "", ""}},
    {CounterId::port_counter, "port-counter", "An error counter of an InfiniBand port", "perfquery",
     {"", "", "", ""}},
};
// clang-format on

constexpr bool counter_table_is_in_order() {
  std::size_t next = 0;
  for (const CounterKind& kind : counter_table) {
    if (static_cast<std::size_t>(kind.id) != next++) return false;
  }
  return next == static_cast<std::size_t>(CounterId::port_counter) + 1;
}
static_assert(counter_table_is_in_order());

}  // namespace

std::span<const CounterKind> counter_kinds() { return counter_table; }

const CounterKind& kind_of(CounterId id) { return counter_table[static_cast<std::size_t>(id)]; }

std::optional<CounterId> counter_with_key(std::string_view key) {
  for (const CounterKind& kind : counter_table) {
    if (kind.key == key) return kind.id;
  }
  return std::nullopt;
}

Counter Counter::at(CounterId id, std::string place, std::optional<std::uint8_t> priority) {
  Counter counter{.id = id, .host = std::move(place), .priority = priority};
  counter.name = counter.name_in(0);
  return counter;
}

std::string Counter::name_in(std::size_t driver) const {
  if (!id) return "";
  return absl::StrReplaceAll(std::string{kind_of(*id).names[driver]},
                             {{"{}", priority ? std::to_string(*priority) : "N"}});
}

}  // namespace rdmascope
