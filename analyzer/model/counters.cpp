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
     {"out_of_sequence", "oos_drop_count", "Rcvd Out of order packets", "out_of_seq_request"},
     {"out_of_sequence_packets_received", "res_oos_drop_count"}},
    {CounterId::sequence_naks_received, "sequence-naks-received", "Sequence NAKs received", in_hw_counters,
     {"packet_seq_err", "seq_err_naks_rcvd", "Nak Sequence Error", "rcvd_seq_err"},
     {"packet_sequence_errors"}},
    {CounterId::implied_naks, "implied-naks", "READ responses found missing", in_hw_counters,
     {"implied_nak_seq_err", "missing_resp", "Nak Sequence Error Implied", ""},
     {"implied_nak_seq_errors"}},
    {CounterId::ack_timeouts, "ack-timeouts", "The QP's timer ran out", in_hw_counters,
     {"local_ack_timeout_err", "to_retransmits", "RTO", "completer_retry_err"},
     {"local_ack_timeout_errors"}},
    {CounterId::adaptive_resends, "adaptive-resends", "Resends ahead of the QP's timer", in_hw_counters,
     {"roce_adp_retrans", "", "", ""},
     {"roce_adp_retransmits"}},
    {CounterId::duplicate_requests, "duplicate-requests", "Requests received twice", in_hw_counters,
     {"duplicate_request", "dup_req", "", "duplicate_request"},
     {"duplicate_requests_packets"}},
    {CounterId::no_receive_buffer, "no-receive-buffer", "No receive buffer was posted", in_hw_counters,
     {"out_of_buffer", "rx_out_of_buffer", "RNR sent", "send_rnr_err"},
     {"out_of_buffer_drops"}},
    {CounterId::rnr_naks_received, "rnr-naks-received", "RNR NAKs received", in_hw_counters,
     {"rnr_nak_retry_err", "rnr_naks_rcvd", "RNR received", "rcvd_rnr_err"},
     {"rnr_nak_retry_packets_received"}},
    {CounterId::invalid_request_naks, "invalid-request-naks", "Requests refused as invalid", in_hw_counters,
     {"req_remote_invalid_request", "remote_invalid_req_err", "", ""},
     {"req_remote_invalid_request_errors"}},
    {CounterId::remote_access_naks, "remote-access-naks", "Requests refused access", in_hw_counters,
     {"req_remote_access_errors", "remote_access_err", "", ""}},
    {CounterId::failed_requests, "failed-requests", "Requests that completed with an error", in_hw_counters,
     {"req_cqe_error", "", "", ""},
     {"req_cqes_errors"}},
    {CounterId::bad_icrcs, "bad-icrcs", "Packets received with a bad ICRC", in_hw_counters,
     {"rx_icrc_encapsulated", "", "CRC errors", ""},
     {"rx_icrc_encapsulated_errors"}},
    {CounterId::ce_received, "ce-received", "Packets received with a CE mark", in_hw_counters,
     {"np_ecn_marked_roce_packets", "rx_ecn_marked_pkts", "RxECNMrkd", ""},
     {"np_ecn_marked_roce_packets_received"}},
    {CounterId::cnps_sent, "cnps-sent", "CNPs sent", in_hw_counters,
     {"np_cnp_sent", "tx_cnp_pkts", "cnpSent", ""},
     {"np_cnp_packets_sent", "np_cnp_pkts"}},
    {CounterId::cnps_handled, "cnps-handled", "CNPs acted on", in_hw_counters,
     {"rp_cnp_handled", "rx_cnp_pkts", "cnpHandled", ""},
     {"rp_cnp_packets_handled"}},
    {CounterId::cnps_ignored, "cnps-ignored", "CNPs received and not acted on", in_hw_counters,
     {"rp_cnp_ignored", "", "cnpIgnored", ""},
     {"rp_cnp_ignored_packets_received"}},
    {CounterId::pause_time_sent, "pause-time-sent", "Time for which the NIC paused its peer", "ethtool -S",
     {"tx_prio{}_pause_duration", "", "", ""}},
    {CounterId::pauses_received, "pauses-received", "PFC frames received", "ethtool -S",
     {"rx_prio{}_pause", "rx_pfc_ena_frames_pri{}", "rx_priority_{}_xoff.nic", ""},
     {"Port Rx PFC{}"}},
    {CounterId::ethernet_link_downs, "ethernet-link-downs", "The Ethernet link went down", "ethtool -S",
     {"link_down_events_phy", "", "", ""},
     {"carrier_down_count"}},
    {CounterId::port_receive_errors, "port-receive-errors", "Damaged packets at an InfiniBand port", "PORT/counters",
     {"port_rcv_errors", "", "", ""},
     {"port_errors_received"}, 16},
    {CounterId::bad_pkeys, "bad-pkeys", "Packets dropped for their P_Key", "ibv_devinfo -v",
     {"bad_pkey_cntr (ibv_devinfo -v)", "", "", "bad_pkey_cntr (ibv_devinfo -v)"},
     {"bad_pkey_cntr"}},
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
     {"TcpRetransSegs (nstat), or the adapter's own TCP counters", "", "", ""},
     {"TcpRetransSegs"}},
    {CounterId::packets_received, "packets-received", "Packets received", in_hw_counters,
     {"port_rcv_packets", "rx_pkts", "", "rcvd_pkts"}, {"port_packets_received", "PortRcvPkts"}},
    {CounterId::retries_exhausted, "retries-exhausted", "A QP ran out of retries", in_hw_counters,
     {"req_transport_retries_exceeded", "max_retry_exceeded", "", "retry_exceeded_err"}},
    {CounterId::rnr_retries_exhausted, "rnr-retries-exhausted", "A QP ran out of RNR retries", in_hw_counters,
     {"req_rnr_retries_exceeded", "", "", "retry_rnr_exceeded_err"}},
    {CounterId::remote_operation_naks, "remote-operation-naks", "Requests that the responder failed to carry out", in_hw_counters,
     {"", "remote_op_err", "", ""}},
    {CounterId::access_refusals, "access-refusals", "Peers' requests that this host refused access", in_hw_counters,
     {"resp_remote_access_errors", "", "", ""}},
    {CounterId::qkey_violations, "qkey-violations", "Datagrams dropped for their Q_Key", "ibv_devinfo -v",
     {"qkey_viol_cntr", "", "", "qkey_viol_cntr"}},
    {CounterId::pauses_sent, "pauses-sent", "PFC frames sent", "ethtool -S",
     {"tx_prio{}_pause", "tx_pfc_ena_frames_pri{}", "tx_priority_{}_xoff.nic", ""}, {"Port Tx PFC{}"}},
    {CounterId::pause_time_received, "pause-time-received", "Time for which the NIC was paused", "ethtool -S",
     {"rx_prio{}_pause_duration", "", "", ""}},
    {CounterId::pause_ends_received, "pause-ends-received", "Pauses of the NIC that came to an end", "ethtool -S",
     {"rx_prio{}_pause_transition", "", "", ""}},
    {CounterId::global_pauses_sent, "global-pauses-sent", "802.3x PAUSE frames sent", "ethtool -S",
     {"tx_global_pause", "", "link_xoff_tx.nic", ""}},
    {CounterId::global_pauses_received, "global-pauses-received", "802.3x PAUSE frames received", "ethtool -S",
     {"rx_global_pause", "", "link_xoff_rx.nic", ""}},
    {CounterId::nic_pause_storms, "nic-pause-storms", "The NIC stalled for so long that it gave up pausing", "ethtool -S",
     {"tx_pause_storm_error_events", "", "", ""}},
    {CounterId::watchdog_storms, "watchdog-storms", "Storms that a switch's PFC watchdog detected", "show pfcwd stats",
     {"", "", "", ""}, {"Queue {} storms detected"}},
    {CounterId::watchdog_drops, "watchdog-drops", "Packets that the watchdog dropped from the queue", "show pfcwd stats",
     {"", "", "", ""}, {"Queue {} TX drops"}},
    {CounterId::priority_discards, "priority-discards", "Packets of a priority dropped for want of NIC buffer", "ethtool -S",
     {"rx_prio{}_discards", "", "", ""}},
    {CounterId::port_discards, "port-discards", "Packets dropped for want of NIC buffer", "ethtool -S",
     {"rx_discards_phy", "", "", ""}},
    {CounterId::bad_frames, "bad-frames", "Ethernet frames received with a bad FCS", "ethtool -S",
     {"rx_crc_errors_phy", "rx_fcs_err_frames", "rx_crc_errors.nic", ""}},
    {CounterId::symbol_errors, "symbol-errors", "Errors on the lanes of an InfiniBand link", "PORT/counters",
     {"symbol_error", "", "", ""}, {"SymbolErrorCounter"}, 16},
    {CounterId::link_recoveries, "link-recoveries", "The link retrained", "PORT/counters",
     {"link_error_recovery", "", "", ""}, {"LinkErrorRecoveryCounter"}, 8},
    {CounterId::link_downs, "link-downs", "The port's link went down", "PORT/counters",
     {"link_downed", "", "", "link_downed"}, {"LinkDownedCounter"}, 8},
    {CounterId::link_integrity_errors, "link-integrity-errors", "Bursts of physical errors", "PORT/counters",
     {"local_link_integrity_errors", "", "", ""}, {}, 4},
    {CounterId::buffer_overruns, "buffer-overruns", "The port's receive buffer overran", "PORT/counters",
     {"excessive_buffer_overrun_errors", "", "", ""}, {}, 4},
    {CounterId::transmit_discards, "transmit-discards", "Packets that the port dropped instead of sending", "PORT/counters",
     {"port_xmit_discards", "", "", ""}, {"port_discards_transmitted"}, 16},
    {CounterId::transmit_waits, "transmit-waits", "Ticks in which the port had data and could not send", "PORT/counters",
     {"port_xmit_wait", "", "", ""}, {"port_transmit_wait"}},
    {CounterId::flushed_requests, "flushed-requests", "Failed requests that were only flushed", in_hw_counters,
     {"req_cqe_flush_error", "", "", ""}, {"req_cqes_flush_errors"}},
    {CounterId::length_refusals, "length-refusals", "Peers' SENDs that did not fit their receive buffer", in_hw_counters,
     {"resp_local_length_error", "", "", ""}, {"resp_local_length_errors"}},
    {CounterId::host_buffer_discards, "host-buffer-discards", "Packets of a priority dropped for want of the host's share of that buffer", "ethtool -S",
     {"rx_prio{}_buf_discard", "", "", ""}},
    {CounterId::host_congestion_discards, "host-congestion-discards", "Packets of a priority dropped because the host was congested", "ethtool -S",
     {"rx_prio{}_cong_discard", "", "", ""}},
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
