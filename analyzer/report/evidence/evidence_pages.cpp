#include "report/evidence/evidence_pages.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>
#include <set>
#include <utility>

#include "analysis/evidence/counters/names.h"
#include "analysis/evidence/logs/log_reader.h"
#include "analysis/evidence/text/scan.h"
#include "base/text.h"
#include "rules/rule.h"

namespace rdmascope::evidence {
namespace {

/// What the events of some counters look like in a capture.
struct CounterGuide {
  std::vector<CounterId> counters;
  std::string_view on_the_wire;
  std::string_view what_to_capture;
  std::vector<std::string_view> rules;
};

const std::vector<CounterGuide>& counter_guides() {
  using enum CounterId;
  constexpr std::string_view both_ends =
      "Capture on the sender and the receiver while it rises, with a snap length of 128, and "
      "compare "
      "the two with `rdmascope path`.";
  constexpr std::string_view this_host =
      "Capture on this host while it rises, with a snap length of at least 128.";
  constexpr std::string_view the_link =
      "Capture on a tap or a switch's mirror of this link. A NIC does not hand its pause frames to "
      "tcpdump.";
  constexpr std::string_view no_capture =
      "A capture shows only what this does to the traffic. Read the counters at both ends of the "
      "link.";
  static const std::vector<CounterGuide> guides{
      {{out_of_sequence, sequence_naks_received},
       "A PSN is skipped. The receiver counts the gap and answers with a sequence NAK (AETH "
       "syndrome "
       "0x60), and the sender counts the NAK and resends from that PSN. A late packet does the "
       "same, "
       "and so do the requests behind one that drew an RNR NAK.",
       both_ends,
       {"packet-loss", "reordering", "retransmission-storm"}},
      {{implied_naks},
       "A READ response is missing. No NAK is sent: the requester asks for the rest again.",
       both_ends,
       {"packet-loss"}},
      {{ack_timeouts, adaptive_resends},
       "Silence, and then a resend that no NAK asked for: the last packet of a burst, its ACK or a "
       "NAK "
       "was lost. On RoCE, ConnectX usually resends ahead of the QP's timer, and counts that as "
       "adaptive. rxe's counter includes the resends that follow a NAK.",
       both_ends,
       {"ack-timeout", "outage", "no-response"}},
      {{retries_exhausted, failed_requests, flushed_requests},
       "One PSN is retried with no answer until the QP gives up (status 12). Requests also fail "
       "when "
       "they are refused, and when a QP is shut down with some outstanding.",
       both_ends,
       {"no-response", "mtu-mismatch", "fatal-nak"}},
      {{duplicate_requests},
       "A request that was already carried out arrives again, because its ACK or response was lost "
       "or "
       "late, or because the network copied it.",
       both_ends,
       {"ack-timeout", "packet-loss"}},
      {{no_receive_buffer, rnr_naks_received, rnr_retries_exhausted},
       "A SEND, or a WRITE with immediate, draws an RNR NAK and is sent again after the wait that "
       "the "
       "NAK names. Despite its name, rnr_nak_retry_err counts each such NAK and not a failure.",
       this_host,
       {"receiver-not-ready"}},
      {{invalid_request_naks, remote_access_naks, remote_operation_naks, access_refusals,
        length_refusals},
       "A NAK with code 1 (invalid request), 2 (remote access) or 3 (remote operation), after "
       "which the connection stops.",
       this_host,
       {"fatal-nak", "mtu-mismatch"}},
      {{bad_icrcs},
       "The packet's last four bytes do not fit the rest. The receiver drops it, so a NAK or a "
       "timeout follows.",
       "Capture whole packets at the receiver's switch port.",
       {"bad-crc"}},
      {{ce_received, cnps_sent, cnps_handled, cnps_ignored},
       "A switch sets CE in the IP header, the receiver answers with a CNP (opcode 0x81), and the "
       "sender "
       "slows down. That is congestion control at work. It is a fault only if marks draw no CNP, "
       "or CNPs are ignored.",
       "Capture both directions at the receiver, and at a sender to see it react.",
       {"missing-cnp", "cnp-ignored"}},
      {{pauses_sent, pauses_received, pause_time_sent, pause_time_received, pause_ends_received},
       "PFC frames (EtherType 0x8808, opcode 0x0101), each of which stops or resumes a priority on "
       "this "
       "link. A NIC sends them when its host cannot keep up. Short pauses under load are normal. "
       "Times are in microseconds.",
       the_link,
       {"pfc-storm", "pause-without-ecn", "unexpected-pause"}},
      {{nic_pause_storms, watchdog_storms, watchdog_drops},
       "PFC frames follow each other with no resume, and nothing moves on that priority.",
       the_link,
       {"pfc-storm", "pfc-deadlock"}},
      {{global_pauses_sent, global_pauses_received},
       "PAUSE frames (EtherType 0x8808, opcode 0x0001), which stop every priority.",
       the_link,
       {"global-pause"}},
      {{priority_discards, port_discards, host_buffer_discards, host_congestion_discards},
       "The packets reach this host's port and are never acknowledged, so NAKs or timeouts follow.",
       "Capture at this host's switch port.",
       {"packet-loss", "unprotected-priority"}},
      {{ethernet_link_downs, link_downs},
       "All traffic of the port stops, and its peers retry.",
       no_capture,
       {"link-down", "outage", "no-response"}},
      {{port_receive_errors, bad_frames, symbol_errors, link_recoveries, link_integrity_errors,
        buffer_overruns, transmit_discards, port_counter},
       "The port drops what is damaged or cannot be sent, so a capture has only gaps, NAKs and "
       "timeouts.",
       no_capture,
       {"port-errors", "packet-loss"}},
      {{transmit_waits},
       "Only longer gaps between packets: the port waits for link credits. It measures congestion "
       "and is no error.",
       no_capture,
       {}},
      {{bad_pkeys, pkey_violations, qkey_violations},
       "Packets whose key is not the receiver's, and which get no answer.",
       this_host,
       {"pkey-mismatch"}},
      {{cm_request_retries, cm_reply_retries, cm_lookup_retries, cm_rejects_received,
        cm_lookup_replies_received},
       "Messages of the connection manager, to QP 1: repeated when no answer comes, or answered by "
       "a reject with its reason.",
       "Capture whole packets on either host while it connects.",
       {"slow-setup", "no-response", "connection-failed"}},
      {{tcp_resends},
       "TCP segments that repeat earlier ones. The kernel's count covers all of the host's TCP, "
       "and not only iWARP.",
       both_ends,
       {"iwarp-tcp-stall"}},
      {{packets_received}, "Ordinary traffic. It is no error.", this_host, {}}};
  return guides;
}

const CounterGuide& guide_to(CounterId id) {
  const auto guide = std::ranges::find_if(counter_guides(), [&](const CounterGuide& each) {
    return std::ranges::count(each.counters, id) != 0;
  });
  return guide == counter_guides().end() ? counter_guides().back() : *guide;
}

/// A counter that people see rise, and that adds nothing to the one that is judged in its place.
struct UnjudgedCounter {
  std::vector<std::string_view> names;
  std::string_view meaning;
  CounterId judged;
};

const std::vector<UnjudgedCounter>& unjudged_counters() {
  static const std::vector<UnjudgedCounter> all{
      {{"roce_adp_retrans_to"},
       "Adaptive resends that went on until the QP's own timer ran out.",
       CounterId::adaptive_resends},
      {{"roce_slow_restart", "roce_slow_restart_trans", "roce_slow_restart_cnps"},
       "ConnectX's slow restart, which lowers a QP's rate after a loss and then raises it again.",
       CounterId::adaptive_resends},
      {{"resp_cqe_error", "resp_cqe_flush_error"},
       "Receives that completed with an error, and those of them that were only flushed. A QP that "
       "is shut down flushes its posted receives, so only a difference between the two is a fault.",
       CounterId::length_refusals},
      {{"rx_pause_ctrl_phy", "tx_pause_ctrl_phy"},
       "Pause frames that the port received or sent, with no regard to their priority.",
       CounterId::pauses_received},
      {{"tx_pause_storm_warning_events"},
       "The NIC paused its peer for long enough to come near giving up.",
       CounterId::nic_pause_storms},
      {{"port_rcv_remote_physical_errors"},
       "Packets that an earlier link damaged, and that a switch marked as bad while it forwarded "
       "them.",
       CounterId::port_receive_errors},
      {{"port_xmit_data", "port_rcv_data"},
       "The data that the port sent or received, in units of 4 bytes.",
       CounterId::packets_received},
      {{"port_xmit_packets", "sent_pkts", "rx_write_requests", "rx_read_requests",
        "rx_atomic_requests"},
       "A count of the port's packets or requests.",
       CounterId::packets_received}};
  return all;
}

using PagePart = std::pair<std::string_view, std::string>;

std::string page_text(std::string_view title, std::string_view meaning,
                      std::initializer_list<PagePart> parts, const TextStyle& style) {
  std::string text =
      painted(title, Ink::bold, style) + '\n' + wrapped(meaning, style.width, "  ", 2);
  for (const auto& [heading, body] : parts) {
    if (!body.empty())
      text +=
          '\n' + painted(heading, Ink::bold, style) + '\n' + wrapped(body, style.width, "  ", 2);
  }
  return text;
}

std::string known_rules_text(std::vector<std::string_view> ids) {
  std::erase_if(ids, [](std::string_view id) { return find_rule(id) == nullptr; });
  return fmt::format("{}", fmt::join(ids, ", "));
}

std::string error_page(const ErrorKind& kind, const std::string& this_line,
                       const TextStyle& style) {
  const std::string title =
      kind.status ? fmt::format("Status {}  {}  {}", *kind.status, kind.name, kind.text)
                  : std::string{kind.text};
  return page_text(title, kind.meaning,
                   {{"This line", this_line},
                    {"On the wire", std::string{kind.on_the_wire}},
                    {"What to capture", std::string{kind.what_to_capture}},
                    {"Rules that find it", kind.is_flush ? "" : known_rules_text(kind.rules)}},
                   style);
}

std::string vendor_sentence(std::optional<std::uint64_t> code) {
  if (code.value_or(0) == 0) return {};
  const std::string_view meaning = mlx5_vendor_error_meaning(code.value_or(0));
  return fmt::format(
      "Vendor error {0} ({0:#x}) {1}{2}.", code.value_or(0), meaning.empty() ? "" : "of mlx5 ",
      meaning.empty() ? "is the adapter's own code, which only its maker can read" : meaning);
}

std::string line_particulars(const LogEvent& event) {
  std::vector<std::string> said;
  const auto end_words = [](const std::optional<Address>& address,
                            std::optional<std::uint32_t> qp) {
    const std::string number = qp ? fmt::format("QP {:#08x}", *qp) : "";
    return address ? address->text() + (qp ? ", " : "") + number : number;
  };
  if (!event.author.host.empty())
    said.push_back(fmt::format("{} logged it{}{}.", event.author.host,
                               event.device.empty() ? "" : ", for ", event.device));
  if (const std::string own = end_words(event.local_gid, event.local_qp); !own.empty())
    said.push_back(fmt::format("Its own end is {}.", own));
  const std::optional<Address> remote = event.remote_gid ? event.remote_gid : event.remote_lid;
  if (const std::string other = end_words(remote, event.remote_qp); !other.empty())
    said.push_back(fmt::format("The other end is {}.", other));
  if (event.socket_peer && event.socket_peer != event.remote_gid) {
    said.push_back(
        fmt::format("The \"peer\", {}, is that host's address for NCCL's TCP sockets, which {} the "
                    "RDMA address.",
                    event.socket_peer->text(), remote ? "is not" : "may not be"));
  }
  if (const std::string vendor = vendor_sentence(event.vendor_error); !vendor.empty())
    said.push_back(vendor);
  if (contains(event.message, "opcode"))
    said.emplace_back("The opcode and the length mean nothing in a failed completion.");
  if (event.local_gid && event.remote_gid && !event.local_gid->is_link_local())
    said.push_back(fmt::format("tcpdump's filter for the two is `host {} and host {}`.",
                               event.local_gid->text(), event.remote_gid->text()));
  return fmt::format("{}", fmt::join(said, " "));
}

std::string log_line_page(std::string_view text, const TextStyle& style) {
  LogReader reader;
  reader.read_pasted(text);
  const Logs logs = std::move(reader).finish();
  std::set<const ErrorKind*> explained;
  std::string pages;
  for (const LogEvent& event : logs.events) {
    if (explained.insert(event.kind).second)
      pages +=
          (pages.empty() ? "" : "\n") + error_page(*event.kind, line_particulars(event), style);
  }
  return pages;
}

/// "12", "IBV_WC_RETRY_EXC_ERR", or a scrap of a line such as "status=12 vendor err 129".
std::string status_page(std::string_view text, const TextStyle& style) {
  const ErrorKind* kind = status_called(text);
  std::optional<std::uint64_t> status = exact_number(text);
  std::optional<std::uint64_t> vendor;
  const std::vector<std::string_view> words = words_of(text, " \t\n=:,()[]");
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (kind == nullptr && contains(words[i], "_WC_")) kind = status_called(words[i]);
    const auto number = exact_number(words[i]);
    if (i == 0 || !number) continue;
    const std::string label = folded(words[i - 1]);
    if (label.starts_with("vend") || (i > 1 && folded(words[i - 2]) == "vendor")) {
      vendor = number;
    } else if (!status && (label == "status" || label == "error") &&
               (i <= 2 || contains(text, "vend"))) {
      status = number;
    }
  }
  for (const ErrorKind& each : completion_statuses()) {
    // A line of some other program may quote libibverbs' words. Those of two words are too common.
    if (kind == nullptr && words_of(each.text).size() > 2 &&
        contains(folded(text), folded(each.text)))
      kind = &each;
    if (kind == nullptr && status == each.status) kind = &each;
  }
  if (kind == nullptr && !vendor) vendor = status;
  if (kind == nullptr && vendor == 0x81U) kind = &status_numbered(12);
  if (kind == nullptr && vendor == 0xf9U) kind = &status_numbered(5);
  return kind == nullptr ? "" : error_page(*kind, vendor_sentence(vendor), style);
}

/// A name, perhaps with its path or its value, or a metric with its labels.
std::optional<KnownCounter> counter_meant_by(std::string_view text) {
  const std::string_view name = trimmed(before(text, ":{"));
  for (const std::string& candidate :
       {std::string{name}, std::string{name.substr(name.rfind('/') + 1)},
        std::string{before(name, " ")}, name_behind_metric(before(name, " "), after(text, "{")),
        name_behind_metric(name, R"(direction="rx",priority="3",severity="error")")}) {
    if (const auto known = counter_named(candidate)) return known;
  }
  const auto id = counter_with_key(text);
  return id ? std::optional{KnownCounter{*id, {}}} : std::nullopt;
}

std::string unjudged_counter_page(std::string_view text, const TextStyle& style) {
  const std::string_view path = trimmed(before(text, ": "));
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const UnjudgedCounter& counter : unjudged_counters()) {
    if (std::ranges::count(counter.names, name) == 0) continue;
    const CounterGuide& words = guide_to(counter.judged);
    return page_text(fmt::format("Counter {}", name),
                     fmt::format("{} Reports do not judge it; see {}.", counter.meaning,
                                 Counter::at(counter.judged, "", 3).name),
                     {{"On the wire", std::string{words.on_the_wire}},
                      {"What to capture", std::string{words.what_to_capture}},
                      {"Rules that find it", known_rules_text(words.rules)}},
                     style);
  }
  return {};
}

std::string counter_page(std::string_view text, const TextStyle& style) {
  const std::optional<KnownCounter> known = counter_meant_by(text);
  if (!known) return {};
  const CounterKind& kind = kind_of(known->id);
  const Counter counter = Counter::at(kind.id, "", known->priority);
  std::vector<std::string> names;
  for (std::size_t driver = 0; driver < counter_drivers.size(); ++driver) {
    if (const std::string name = counter.name_in(driver); !name.empty())
      names.push_back(fmt::format("{} in {}", name, counter_drivers[driver]));
  }
  const CounterGuide& words = guide_to(kind.id);
  std::string source{kind.source};
  if (source.starts_with("PORT")) source.replace(0, 4, "/sys/class/infiniband/DEVICE/ports/N");
  return page_text(
      fmt::format("Counter {}", counter.name.empty() ? std::string{kind.key} : counter.name),
      fmt::format("{}. Read it from {}, before and after: only its increase tells anything.",
                  kind.meaning, source),
      {{"Names", fmt::format("{}", fmt::join(names, ", "))},
       {"On the wire", std::string{words.on_the_wire}},
       {"What to capture", std::string{words.what_to_capture}},
       {"Rules that find it", known_rules_text(words.rules)}},
      style);
}

}  // namespace

std::string explanation_of(std::string_view subject, const TextStyle& style) {
  for (const auto page : {log_line_page, counter_page, unjudged_counter_page, status_page}) {
    if (std::string text = page(trimmed(subject), style); !text.empty()) return text;
  }
  return {};
}

std::vector<std::string_view> explained_names() {
  std::vector<std::string_view> names;
  for (const ErrorKind& kind : completion_statuses()) names.push_back(kind.name);
  for (const CounterKind& kind : counter_kinds()) {
    for (const std::string_view name : kind.names) {
      if (!name.empty() && !contains(name, "{")) names.push_back(name);
    }
  }
  for (const UnjudgedCounter& counter : unjudged_counters())
    names.insert(names.end(), counter.names.begin(), counter.names.end());
  return names;
}

}  // namespace rdmascope::evidence
