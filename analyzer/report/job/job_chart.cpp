// The data of html/charts/job.js.
#include <algorithm>
#include <map>

#include "report/job/job_report.h"
#include "rules/job_wording.h"

namespace rdmascope::job {
namespace {

constexpr std::size_t most_lanes = 512;
constexpr std::size_t most_arrows = 600;
constexpr std::size_t most_points = 2'000;

/// The waiter's place, the awaited's place, the weight, and the words for it.
using Arrow = std::tuple<std::size_t, std::size_t, Nanos, std::string>;

std::vector<Arrow> last_waits(const Standstill& stop, const std::vector<std::size_t>& place) {
  constexpr const char* words[] = {"waits for data", "waits for a clear-to-send", "gets no ACK"};
  std::vector<Arrow> arrows;
  arrows.reserve(stop.waits.size());
  for (const Wait& wait : stop.waits) {
    const bool to_suspect = std::ranges::count(stop.members, wait.awaited) != 0;
    arrows.emplace_back(place[wait.waiter], place[wait.awaited], to_suspect ? 3 : 1,
                        words[static_cast<int>(wait.what)]);
  }
  return arrows;
}

std::vector<Arrow> summed_waits(const Job& job, const std::vector<std::size_t>& place) {
  std::vector<Arrow> arrows;
  for (const Edge& edge : job.edges) {
    if (edge.from == edge.to) continue;
    if (edge.late_sender != 0) {
      arrows.emplace_back(place[edge.to], place[edge.from], edge.late_sender,
                          "waited " + human_duration(edge.late_sender) + " for data");
    }
    if (edge.late_receiver != 0) {
      arrows.emplace_back(place[edge.from], place[edge.to], edge.late_receiver,
                          "waited " + human_duration(edge.late_receiver) + " for a clear-to-send");
    }
  }
  return arrows;
}

}  // namespace

Json chart_json(const Job& job, const CaptureReport& report) {
  const Nanos origin = report.span.first.time;
  const auto is_blamed = [&](const Member& member) {
    return std::ranges::any_of(report.findings, [&](const Finding& finding) {
      return finding.culprit && std::ranges::count(finding.culprit->hosts, member.hosts[0]) != 0;
    });
  };
  const std::vector<MemberId> order = in_rank_order(job);
  std::vector<std::size_t> place(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) place[order[i]] = i;
  std::vector<std::vector<Nanos>> spans(order.size());
  for (const Activity& each : job.activities) {
    std::vector<Nanos>& own = spans[each.member];
    own.insert(own.end(),
               {each.start - origin, each.end - each.start, static_cast<Nanos>(each.kind)});
  }
  Json members = Json::array();
  for (const MemberId id : order) {
    if (members.size() == most_lanes) break;
    const Member& member = job.members[id];
    members.push_back({{"label", short_label(job, id, report.names)},
                       {"host", report.names.label(member.hosts[0])},
                       {"blamed", is_blamed(member)},
                       {"inView", member.in_view},
                       {"spans", spans[id]}});
  }

  // Waits at the end of a capture that just ends are those of any moment.
  const bool stands_still =
      job.standstill && job.standstill->silence > job.standstill->longest_earlier_wait;
  std::vector<Arrow> arrows =
      stands_still ? last_waits(*job.standstill, place) : summed_waits(job, place);
  std::erase_if(arrows, [](const Arrow& each) {
    return std::max(std::get<0>(each), std::get<1>(each)) >= most_lanes;
  });
  std::ranges::stable_sort(arrows, std::greater{},
                           [](const Arrow& each) { return std::get<2>(each); });
  const std::size_t all_arrows = arrows.size();
  arrows.resize(std::min(all_arrows, most_arrows));

  std::vector<std::pair<Nanos, double>> rates;
  const std::size_t stride = job.collectives.size() / most_points + 1;
  for (std::size_t i = 0; i < job.collectives.size(); i += stride)
    rates.emplace_back(job.collectives[i].start - origin, bus_bandwidth(job.collectives[i]));
  return {{"members", std::move(members)},
          {"memberCount", order.size()},
          {"arrows", arrows},
          {"arrowCount", all_arrows},
          {"standsStill", stands_still},
          {"rates", rates},
          {"extent", {job.start - origin, job.end - origin}}};
}

}  // namespace rdmascope::job
