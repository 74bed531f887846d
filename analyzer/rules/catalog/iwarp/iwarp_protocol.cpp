#include "rules/iwarp_senders.h"

namespace rdmascope::rules {
namespace {

struct ViolationText {
  Violation kind;
  std::string_view name;
  /// Follows the host's name.
  std::string_view charge;
  std::string_view advice;
  /// Some old stacks do this throughout, and work with their own kind.
  bool is_habit = false;
};

constexpr std::string_view align_peer_to_peer =
    "Give both ends the same MPA revision and peer-to-peer setting, and a ready-to-receive message "
    "in common. Otherwise one may wait for ever for the other's first message.";
constexpr std::string_view expect_strict_peers =
    "Its peer here accepts that, but one that follows the standard will end the connection.";

constexpr ViolationText violation_texts[] = {
    {Violation::peer_to_peer_dropped, "peer-to-peer-dropped", "broke the MPA negotiation",
     align_peer_to_peer},
    {Violation::peer_to_peer_unasked, "peer-to-peer-unasked", "broke the MPA negotiation",
     align_peer_to_peer},
    {Violation::no_common_ready_signal, "no-common-rtr", "broke the MPA negotiation",
     align_peer_to_peer},
    {Violation::wrong_first_message, "wrong-rtr", "did not keep to the MPA negotiation",
     align_peer_to_peer},
    {Violation::bad_startup, "bad-startup", "broke the MPA negotiation",
     "Set both ends to the same MPA revision and options."},
    {Violation::wrong_msn, "msn", "broke the order of messages", {}},
    {Violation::wrong_offset, "offset", "broke the order of a message's segments", {}},
    {Violation::invalid_header, "header", "sent an invalid DDP or RDMAP header", {}},
    {Violation::lost_framing, "framing", "broke the MPA framing",
     "Check that both ends agree on markers, and that nothing on the path rewrites the TCP "
     "stream."},
    {Violation::shared_msn, "shared-msn", "numbers all its DDP queues from one counter",
     expect_strict_peers, true},
    {Violation::misplaced_marker, "marker", "does not place MPA markers as RFC 5044 says",
     expect_strict_peers, true},
};

std::string ready_signal_names(const mpa::Startup& startup) {
  const std::uint8_t signals = startup.negotiation.value_or(mpa::Negotiation{}).ready_signals;
  std::vector<std::string_view> names;
  if ((signals & mpa::by_send) != 0) names.emplace_back("Send");
  if ((signals & mpa::by_write) != 0) names.emplace_back("Write");
  if ((signals & mpa::by_read) != 0) names.emplace_back("Read");
  return names.empty() ? "none" : fmt::format("an empty {}", fmt::join(names, " or "));
}

/// The sender's first violation of a kind: "a Send has MSN 5 where 4 was due".
std::string violation_clause(Violation kind, IwarpSender sender) {
  const ViolationExample& example = sender.side->violations.at(kind).first;
  const ddp::Header header = example.fpdu.header();
  const mpa::Startup own = sender.side->startup.value_or(mpa::Startup{});
  const mpa::Startup peers = sender.peer->startup.value_or(mpa::Startup{});
  switch (kind) {
    case Violation::peer_to_peer_dropped:
      return fmt::format(
          "the request asked for peer-to-peer mode, and its revision {} reply accepted the "
          "connection without it",
          own.revision);
    case Violation::peer_to_peer_unasked:
      return "its reply set peer-to-peer mode, which the request had not asked for";
    case Violation::no_common_ready_signal:
      return fmt::format(
          "as the ready-to-receive message the request offered {}, and its reply chose {}",
          ready_signal_names(peers), ready_signal_names(own));
    case Violation::wrong_first_message:
      return fmt::format(
          "the agreed ready-to-receive message was {}, and its first message was {} {}",
          ready_signal_names(peers), example.is_empty ? "an empty" : "a non-empty",
          name_of(rdmap::opcode_names, header.opcode()));
    case Violation::bad_startup:
      if (own.private_length > mpa::most_private_data) {
        return fmt::format(
            "its start-up frame claims {} bytes of private data, and {} is the limit",
            own.private_length, mpa::most_private_data);
      }
      return fmt::format("it answered a revision {} request with revision {}", peers.revision,
                         own.revision);
    case Violation::wrong_msn:
    case Violation::shared_msn:
      return fmt::format("a {} has MSN {} where {} was due",
                         name_of(rdmap::opcode_names, header.opcode()), header.msn(), example.due);
    case Violation::wrong_offset:
      if (header.tagged()) {
        return fmt::format("a {} should have gone on at offset {:#x} of STag {:#010x}",
                           ddp::describe(header), example.due, example.due_stag);
      }
      return fmt::format("the {} with MSN {} has message offset {} where {} was due",
                         name_of(rdmap::opcode_names, header.opcode()), header.msn(),
                         header.message_offset(), example.due);
    case Violation::invalid_header:
      for (const auto& [layer, version] :
           {std::pair{"DDP", read<ddp::version>(header.data())},
            std::pair{"RDMAP", read<rdmap::version>(header.data())}}) {
        if (version != 1) {
          return fmt::format("a {} has {} version {}, where it must be 1", ddp::describe(header),
                             layer, version);
        }
      }
      return fmt::format("a {} has control bytes {:#06x} and a ULPDU of {} bytes",
                         ddp::describe(header), load_be16(header.data()),
                         example.fpdu.ulpdu_length());
    case Violation::lost_framing:
      return "an FPDU's length does not lead to the header of another";
    case Violation::misplaced_marker:
      return "a marker is out of place, or does not point to the start of its FPDU";
  }
  return {};
}

void judge_violation(const ViolationText& text, const IwarpSenders& senders, Verdicts& out) {
  Finding finding = about_senders(out, senders);
  finding.variant = text.name;
  finding.blame_host(senders[0].side->host);
  Sightings events;
  bool was_refused = false;
  for (const IwarpSender& sender : senders) {
    events.add(sender.side->violations.at(text.kind).events);
    was_refused = was_refused || sender.peer->termination.has_value();
  }
  finding.cite(events);
  const IwarpSide& first = *senders[0].side;
  // A reply carries the stream of the request that it answers.
  if (first.startup && first.startup->reply) {
    for (const IwarpSender& sender : senders) finding.streams.push_back(sender.peer->stream);
  }
  finding.summary = fmt::format("{} {}{} {}: {}.", out.host(first.host), text.charge,
                                events.count > 1 ? ", " + counted(events.count, "time") : "",
                                out.when(events.span), violation_clause(text.kind, senders[0]));
  const Moment closed = senders[0].peer->closed;
  const Moment breach = first.violations.at(text.kind).events.span.first;
  const bool peer_hung_up = closed.frame > breach.frame && closed.time - breach.time < second &&
                            (first.closed.frame == 0 || first.closed.frame > closed.frame);
  if (peer_hung_up && !text.is_habit && !was_refused) {
    finding.summary +=
        fmt::format(" {} closed the connection {} later.", out.host(senders[0].peer->host),
                    human_duration(closed.time - breach.time));
  }
  if (text.is_habit && !was_refused) finding.severity = Severity::note;
  if (!text.is_habit || !was_refused) finding.advice = text.advice;
  finding.evidence = {{"violation", text.name}, {"count", events.count}};
  out.add(std::move(finding));
}

void note_oversized_fpdus(const Facts& facts, Verdicts& out) {
  // Every TCP accepts segments of this size, so a smaller largest one says nothing of the MSS.
  constexpr std::uint32_t least_mss = 536;
  const auto exceeds = [](const IwarpSide& side) {
    return side.largest_segment >= least_mss && side.largest_ulpdu > side.largest_segment;
  };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, exceeds)) {
    const IwarpSide& side = *senders[0].side;
    Finding finding = about_senders(out, senders);
    finding.variant = "fpdu-exceeds-mss";
    finding.blame = "Nobody: such FPDUs are valid.";
    finding.severity = Severity::note;
    finding.cite(side.largest_ulpdu_at);
    finding.summary = fmt::format(
        "{} sends FPDUs that hold up to {} bytes in TCP segments of at most {}. FPDUs that exceed "
        "the MSS are valid, but some NICs refuse them.",
        out.host(side.host), grouped(side.largest_ulpdu), grouped(side.largest_segment));
    finding.advice =
        "Nothing, while the peer accepts them. If a hardware NIC ends such connections, make the "
        "sender fit each FPDU into one segment.";
    finding.evidence = {{"violation", finding.variant},
                        {"largest_ulpdu", side.largest_ulpdu},
                        {"largest_segment", side.largest_segment}};
    out.add(std::move(finding));
  }
}

}  // namespace

extern const Rule iwarp_protocol{
    .id = "iwarp-protocol",
    .severity = Severity::warning,
    .meaning = "An iWARP peer broke the MPA negotiation, the framing or the order of messages.",
    .details =
        "In the negotiation: a reply that drops or adds the peer-to-peer flag, raises the "
        "revision, or chooses a ready-to-receive message that was not offered; and a first message "
        "other than the agreed one. In the data: an MSN, message offset or tagged offset that does "
        "not follow on, an invalid header, and a length that leads to no header. Order is not "
        "checked across a hole in the capture or a bad CRC. Two habits of old stacks are notes "
        "unless the peer terminates: one MSN counter for all queues, and misplaced markers. FPDUs "
        "larger than the TCP segments that carry them are a note too.",
    .advice =
        "The fault is in the sender's iWARP stack, not in the network: update its driver and "
        "firmware, and give its vendor the frames.",
    .grouping = {.by = Grouping::By::culprit, .sums = {"count"}},
    .explains = {"iwarp-terminate", "connection-failed"},
    .reads = topic::iwarp,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      for (const ViolationText& text : violation_texts) {
        const auto broke = [&](const IwarpSide& side) {
          return side.violations.contains(text.kind);
        };
        for (const IwarpSenders& senders : iwarp_senders_with(facts, broke)) {
          judge_violation(text, senders, out);
        }
      }
      note_oversized_fpdus(facts, out);
    }};

}  // namespace rdmascope::rules
