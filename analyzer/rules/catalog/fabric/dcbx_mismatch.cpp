#include <algorithm>
#include <map>

#include "rules/fabric/wording.h"

namespace rdmascope::rules {
namespace {

struct PfcOffer {
  const LldpSpeaker* speaker;
  DcbxPfc pfc;

  std::string text(const Facts& facts, const Verdicts& out) const {
    return fmt::format(
        "{} advertises PFC on {}{}", device_text(speaker->mac, facts, out),
        pfc.enabled == 0 ? "no priority" : "priority " + codes_text(codes_in(pfc.enabled), "and"),
        pfc.willing ? " (willing)" : "");
  }
};

/// Whether `offer` may be from before its sender adopted the setting of `peer`. In CEE a device
/// goes on advertising its own wish, whatever it runs.
bool may_give_way(const PfcOffer& offer, const PfcOffer& peer) {
  constexpr Nanos time_to_adopt = 2 * second;
  if (!offer.pfc.willing || offer.pfc.error || peer.pfc.error) return false;
  if (offer.speaker->dcbx.cee) return !peer.pfc.willing;
  return offer.speaker->last.time - peer.speaker->pfc_since.time < time_to_adopt;
}

void compare_offers(const PfcOffer& a, const PfcOffer& b, const Facts& facts, Verdicts& out) {
  Finding finding;
  const auto [low, high] = std::minmax(a.speaker->mac, b.speaker->mac);
  finding.variant = mac_text(low) + "," + mac_text(high);
  finding.subject = fmt::format("{} ↔ {}", mac_text(a.speaker->mac), mac_text(b.speaker->mac));
  finding.summary = fmt::format("{}, and {}. ", a.text(facts, out), b.text(facts, out));
  if (may_give_way(a, b) || may_give_way(b, a)) {
    finding.severity = Severity::note;
    finding.summary +=
        "The willing end should adopt its peer's setting; the capture does not show whether it "
        "did.";
  } else {
    finding.summary += "A priority is lossless only where both ends pause it.";
  }
  if (a.speaker->interface != b.speaker->interface) finding.confidence = Confidence::medium;
  finding.frames = {a.speaker->last.frame, b.speaker->last.frame};
  finding.filter = fmt::format("frame.number in {{{}}}", fmt::join(finding.frames, ", "));
  // A setting holds before and after the frame that tells of it.
  finding.span = facts.census.span;
  for (const PfcOffer* offer : {&a, &b}) {
    finding.evidence["ends"].push_back({{"mac", mac_text(offer->speaker->mac)},
                                        {"pfc_priorities", codes_in(offer->pfc.enabled)},
                                        {"willing", offer->pfc.willing}});
  }
  out.add(std::move(finding));
}

void check_dcbx(const Facts& facts, const Policy&, Verdicts& out) {
  std::vector<PfcOffer> all;
  std::map<std::uint16_t, std::vector<PfcOffer>> links;
  for (const LldpSpeaker& speaker : facts.fabric.speakers) {
    if (!speaker.dcbx.pfc) continue;
    all.push_back({&speaker, *speaker.dcbx.pfc});
    links[speaker.interface].push_back(all.back());
  }
  // A tap may give each direction an interface of its own.
  if (all.size() == 2 && all[0].speaker->mac != all[1].speaker->mac) links = {{0, all}};
  for (const auto& link : links) {
    const std::vector<PfcOffer>& offers = link.second;
    const auto agrees = [&](const PfcOffer& offer) {
      return offer.pfc.enabled == offers[0].pfc.enabled;
    };
    if (offers.size() == 1) {
      out.inconclusive(
          "Only one end of the link advertises PFC in the capture. Capture both directions for at "
          "least 30 s, with a snap length of 512 or more.");
    } else if (std::all_of(offers.begin(), offers.end(), agrees)) {
      continue;
    } else if (offers.size() == 2) {
      compare_offers(offers[0], offers[1], facts, out);
    } else {
      out.inconclusive(fmt::format(
          "{} devices advertise differing PFC settings on one interface, and the capture does not "
          "show which of them share a link. Capture one link at a time.",
          offers.size()));
    }
  }
}

}  // namespace

extern const Rule dcbx_mismatch{
    .id = "dcbx-mismatch",
    .severity = Severity::warning,
    .meaning = "The two ends of a link advertise different PFC settings.",
    .details =
        "Compares the last LLDP frame of each end, in IEEE or CEE form, so a difference that "
        "negotiation removes is no finding. It is only a note while a willing end has had no "
        "chance to show that it gave way.",
    .advice =
        "Enable PFC on the same priorities at both ends (`dcb pfc show dev DEV`), or make the host "
        "willing so that it follows the switch. Let only one LLDP agent run on the host.",
    .blame =
        "The PFC setting of one end of this link. No capture shows which end is as it was meant.",
    .explains = {"unprotected-priority", "pause-ignored", "packet-loss", "retransmission-storm",
                 "ack-timeout"},
    .reads = topic::dcbx,
    .checklist = {{CheckLine::lossless_priority, 4}},
    .check = check_dcbx};

}  // namespace rdmascope::rules
