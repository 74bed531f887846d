#include "rules/iwarp_verdicts.h"

#include <algorithm>

#include "rules/iwarp_senders.h"

namespace rdmascope {
namespace {

/// Text in quotes, or else the first bytes in hex.
std::string quoted_private_data(std::string data) {
  constexpr std::size_t most_shown = 32;
  data.erase(data.find_last_not_of('\0') + 1);
  const bool is_text =
      std::all_of(data.begin(), data.end(), [](char c) { return c >= ' ' && c <= '~'; });
  if (data.empty()) return data;
  if (is_text) return '"' + data.substr(0, 2 * most_shown) + '"';
  const Bytes bytes{reinterpret_cast<const std::uint8_t*>(data.data()),
                    std::min(data.size(), most_shown)};
  return fmt::format("0x{:02x}{}", fmt::join(bytes, ""), data.size() > most_shown ? "…" : "");
}

void judge_reject(const IwarpSenders& refusers, Verdicts& out) {
  const IwarpSide& first = *refusers[0].side;
  Finding finding = about_their_peers(out, refusers);
  for (const IwarpSender& refuser : refusers) {
    finding.cite(refuser.side->startup_at);
    finding.cite(refuser.peer->startup_at);
  }
  const std::string data = quoted_private_data(first.reject_data);
  finding.summary =
      fmt::format("{} rejected {} to port {} in its MPA reply {}, with {}.", out.host(first.host),
                  counted(refusers.size(), "iWARP connection"), first.port, out.when(finding.span),
                  data.empty() ? "no private data" : "the private data " + data);
  finding.advice =
      "Something listens on that port and refused. Read its log for why it called rdma_reject; if "
      "it did not, its stack refused the MPA options (markers, CRC, IRD and ORD) of the request.";
  finding.evidence = {{"reason", "MPA reject"},
                      {"port", first.port},
                      {"connections", refusers.size()},
                      {"private_data", data}};
  out.add(std::move(finding));
}

void judge_hang_up(const IwarpSenders& refusers, Verdicts& out) {
  const IwarpSide& first = *refusers[0].side;
  Finding finding = about_their_peers(out, refusers);
  for (const IwarpSender& refuser : refusers) {
    finding.cite(refuser.peer->startup_at);
    finding.cite(refuser.side->hung_up);
  }
  finding.summary = fmt::format("{} closed {} to port {} without answering the MPA request, {}.",
                                out.host(first.host), counted(refusers.size(), "TCP connection"),
                                first.port, out.when(finding.span));
  finding.advice =
      "Check that an iWARP listener, and not a plain TCP one, owns that port, and that it accepts "
      "the request's MPA revision.";
  finding.evidence = {
      {"reason", "no MPA reply"}, {"port", first.port}, {"connections", refusers.size()}};
  out.add(std::move(finding));
}

}  // namespace

void judge_mpa_crcs(const Facts& facts, Verdicts& out) {
  const auto has_bad_crcs = [](const IwarpSide& side) { return bool{side.bad_crcs}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_bad_crcs)) {
    Finding finding = about_senders(out, senders);
    std::uint64_t bad = 0;
    std::uint64_t good = 0;
    bool terminated = false;
    for (const IwarpSender& sender : senders) {
      finding.cite(sender.side->bad_crcs);
      bad += sender.side->bad_crcs.count;
      good += sender.side->good_crcs;
      terminated = terminated || sender.peer->termination.has_value();
    }
    finding.summary = fmt::format("{} of {} had a wrong MPA CRC {}.", grouped(bad),
                                  counted(bad + good, "checked FPDU"), out.when(finding.span));
    if (good == 0 && bad >= 3) {
      finding.summary += " None was right, so the sender computes it wrongly.";
    }
    if (!terminated) {
      finding.confidence = Confidence::medium;
      finding.summary +=
          " A receiver ends the connection at the first, and no Terminate is in the capture: if "
          "the connection lived on, the receiver saw other bytes than the tap.";
    }
    finding.advice =
        "TCP's checksum catches most damage on the wire, so look first for a buffer that changes "
        "while it is being sent (a WRITE into memory that a READ is being answered from), then at "
        "the sender's memory and adapter, and at any device that rewrites TCP.";
    finding.evidence = {{"kind", "MPA"}, {"mpa_crc_bad", bad}, {"mpa_crc_good", good}};
    out.add(std::move(finding));
  }
  const auto was_cut = [](const IwarpConnectionFacts& connection) {
    return connection.uses_crc.value_or(true) &&
           connection.sides[0].cut_segments + connection.sides[1].cut_segments != 0;
  };
  if (std::any_of(facts.iwarp.connections.begin(), facts.iwarp.connections.end(), was_cut)) {
    out.inconclusive(
        "The snap length cut FPDUs short, so their MPA CRCs are unverified. Capture whole packets "
        "(tcpdump -s 0).");
  }
}

void judge_mpa_rejects(const Facts& facts, Verdicts& out) {
  using Refusal = std::pair<std::uint16_t, std::string>;
  const auto reject = [](IwarpSender sender) -> std::optional<Refusal> {
    const IwarpSide& side = *sender.side;
    if (!side.startup || !side.startup->rejected) return std::nullopt;
    return Refusal{side.port, side.reject_data};
  };
  for (const IwarpSenders& group : group_iwarp_senders(facts, reject)) judge_reject(group, out);

  const auto hang_up = [](IwarpSender sender) -> std::optional<std::uint16_t> {
    const auto& request = sender.peer->startup;
    const IwarpSide& side = *sender.side;
    if (!request || request->reply || side.startup || side.hung_up.frame == 0) return std::nullopt;
    return side.port;
  };
  for (const IwarpSenders& group : group_iwarp_senders(facts, hang_up)) judge_hang_up(group, out);
}

void judge_iwarp_capture_holes(const Facts& facts, Verdicts& out) {
  const auto has_holes = [](const IwarpSide& side) { return bool{side.tcp.capture_holes}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_holes)) {
    const TcpTrouble tcp = tcp_trouble_of(senders);
    Finding finding = about_senders(out, senders);
    finding.cite(tcp.capture_holes);
    finding.summary = fmt::format(
        "The capture lacks {} of iWARP traffic in {} {}. TCP acknowledged those bytes and never "
        "resent them, so the network did not lose them. Their FPDUs are not counted.",
        human_bytes(tcp.capture_missed_bytes), counted(tcp.capture_holes.count, "place"),
        out.when(finding.span));
    finding.evidence = {{"tcp_holes", tcp.capture_holes.count},
                        {"missed_bytes", tcp.capture_missed_bytes}};
    out.add(std::move(finding));
  }
}

void judge_iwarp_copies(const Facts& facts, Verdicts& out) {
  const auto has_copies = [](const IwarpSide& side) { return bool{side.tcp.copies}; };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, has_copies)) {
    const Sightings copies = tcp_trouble_of(senders).copies;
    Finding finding = about_senders(out, senders);
    finding.cite(copies);
    finding.summary = fmt::format(
        "{} of iWARP traffic captured again {}. A mirror or the network made the "
        "copies, not the sender, and their FPDUs count once.",
        counted(copies.count, "TCP segment"), out.when(finding.span));
    finding.evidence = {{"tcp_copies", copies.count}};
    out.add(std::move(finding));
  }
}

void judge_iwarp_one_way(const Facts& facts, Verdicts& out) {
  const auto unheard = [](IwarpSender sender) {
    // A few segments may simply be the last before the capture ends.
    return sender.side->fpdus >= 8 && !sender.peer->was_seen ? std::optional{true} : std::nullopt;
  };
  for (const IwarpSenders& senders : group_iwarp_senders(facts, unheard)) {
    Finding finding = about_senders(out, senders);
    for (const StreamId id : finding.streams) finding.span.include(facts.streams[id].span);
    finding.summary = fmt::format(
        "The capture has only this direction of {}, so it cannot show a Terminate or a closed "
        "window, nor whether a missing segment was lost.",
        counted(senders.size(), "iWARP connection"));
    finding.evidence = {{"connections", senders.size()}};
    out.add(std::move(finding));
  }
}

void judge_iwarp_reordering(const Facts& facts, Verdicts& out) {
  // One or two needless resends are probes for a lost tail, which healthy TCP sends.
  const auto reorders = [](const IwarpSide& side) {
    return side.tcp.late_originals || side.tcp.needless_resends.count >= 3;
  };
  for (const IwarpSenders& senders : iwarp_senders_with(facts, reorders)) {
    const TcpTrouble tcp = tcp_trouble_of(senders);
    Finding finding = about_senders(out, senders);
    finding.severity = Severity::note;
    finding.cite(tcp.late_originals);
    finding.cite(tcp.needless_resends);
    const std::string needless = counted(tcp.needless_resends.count, "segment");
    if (tcp.late_originals) {
      finding.summary =
          fmt::format("{} of iWARP traffic came out of order {}.",
                      counted(tcp.late_originals.count, "TCP segment"), out.when(finding.span));
      if (tcp.needless_resends) {
        finding.summary += fmt::format(" TCP resent {} that had not been lost.", needless);
      }
    } else {
      finding.confidence = Confidence::medium;
      finding.summary = fmt::format(
          "TCP resent {} of iWARP traffic {}, and the receiver got the originals too. They were "
          "not lost, but reordered or delayed after the tap.",
          needless, out.when(finding.span));
    }
    finding.advice =
        "TCP restores the order, at some cost in speed. Keep each connection on one path: hash by "
        "flow on ECMP groups and bonds, and avoid round-robin or per-packet spraying.";
    finding.evidence = {{"late_segments", tcp.late_originals.count},
                        {"needless_resends", tcp.needless_resends.count}};
    out.add(std::move(finding));
  }
}

}  // namespace rdmascope
