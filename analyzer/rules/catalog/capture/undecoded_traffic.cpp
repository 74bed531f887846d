#include "rules/unfollowed.h"

namespace rdmascope::rules {

extern const Rule undecoded_traffic{
    .id = "undecoded-traffic",
    .severity = Severity::note,
    .meaning = "A large share of the frames is in a wrapping that may hide RDMA.",
    .details =
        "Counts unknown EtherTypes and link types, MACsec and IPsec, tunnels that are not decoded, "
        "fragments of UDP, and frames that the snap length cut inside their headers. ARP, LACP, "
        "ordinary TCP and UDP and the like hide nothing. From a tenth of the frames on, the "
        "capture's health is unproven, whatever the threshold.",
    .advice = "Capture where the traffic is not wrapped, or strip the outer headers (editcap -C).",
    .blame = "Nobody. It is a limit of the capture, or of rdmascope.",
    .thresholds = {{"min_percent", 100 * telling_unfollowed_share, "Their share of all frames"}},
    .reads = topic::census,
    .also_extract = AlsoExtract::every_frame,
    .check = [](const Facts& facts, const Policy&, Verdicts& out) {
      UndecodedFrames undecoded = undecoded_frames(facts);
      if (!undecoded.frames) return;
      const double share = 100 * static_cast<double>(undecoded.frames.count) /
                           static_cast<double>(facts.totals.frames);
      if (share < out.threshold("min_percent")) return;
      Finding finding;
      finding.cite(undecoded.frames);
      finding.summary = undecoded.sentence(facts.totals.frames);
      finding.advice = std::move(undecoded.advice);
      finding.evidence = {{"frames", undecoded.frames.count},
                          {"percent", share},
                          {"kinds", std::move(undecoded.evidence)}};
      out.add(std::move(finding));
    }};

}  // namespace rdmascope::rules
