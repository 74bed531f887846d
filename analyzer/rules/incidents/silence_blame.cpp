#include "rules/incidents/silence_blame.h"

#include <algorithm>
#include <iterator>
#include <string_view>

namespace rdmascope {
namespace {

struct SilenceBlame {
  /// See SilenceReason::key.
  std::string_view reason;
  /// {0} is the requester and {1} the responder.
  std::string_view words;
  bool is_the_requester = false;
};

/// The reasons that say more than that the responder is silent.
constexpr SilenceBlame silence_blames[] = {
    {"ttl-1", "The QP settings of {0}, whose hop limit is too low.", true},
    {"low-ttl", "The QP settings of {0}, whose hop limit is too low.", true},
    {"bad-mac", "The QP settings of {0}, which sends to an invalid MAC.", true},
    {"stale-mac", "{0}, which still sends to a MAC that is not that of {1}.", true},
    {"bad-icrc",
     "The NIC of {0}, or a device that rewrites its headers. A capture on its own link tells "
     "which."},
    {"icmp-error", "The device that sent the ICMP error, or the route to {1} that leads there."},
    {"vlan",
     "The VLAN that {0} chose for RDMA, or the switch ports that do not allow it. A capture at {1} "
     "would show whether the requests arrive."},
    {"roce-v1",
     "Probably the GID that {0} chose, which no router forwards. A capture at {1} would show "
     "whether the requests arrive."},
    {"link-local",
     "Probably the GID that {0} chose, which no router forwards. A capture at {1} would show "
     "whether the requests arrive."},
    {"pkey",
     "Probably the partition settings of {0} or of {1}. A capture at {1} would show whether the "
     "requests arrive."},
    {"mtu",
     "A link between {0} and {1} whose MTU is too small. Captures along the path, compared with "
     "`rdmascope path`, would show which."},
    {"return-path",
     "The way back from {1} to {0}, or {0} itself. A capture at {0} would show whether the answers "
     "arrive."},
};

}  // namespace

void blame_silence(const SilenceReason& reason, const Facts& facts, const Verdicts& out,
                   Finding& finding) {
  const Address& requester = finding.hosts[0];
  const Address& responder = finding.hosts[1];
  const auto* known =
      std::ranges::find(silence_blames, std::string_view{reason.key}, &SilenceBlame::reason);
  if (known == std::end(silence_blames)) {
    // The requests passed the capture point, and an answer would have.
    finding.symptom.along.near_destination = sees_return_path(facts, requester, responder) ? 1 : 0;
    return;
  }
  finding.symptom.kind = known->reason;
  finding.blame = fmt::format(fmt::runtime(known->words), out.host(requester), out.host(responder));
  if (known->is_the_requester) finding.blame_host(requester);
}

}  // namespace rdmascope
