#include <map>
#include <set>

#include "report/job/job_report.h"
#include "rules/job_wording.h"

namespace rdmascope::job {
namespace {

/// Of edges and of collectives. An all-to-all of 256 ranks has 65,280 edges.
constexpr std::size_t most_detailed = 4'096;

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json rank_or_null(const std::optional<std::uint32_t>& rank) { return rank ? Json(*rank) : Json(); }

Json ranks_json(const Job& job) {
  std::map<std::uint32_t, MemberId> members;
  for (MemberId id = 0; id < job.members.size(); ++id) {
    for (const std::uint32_t rank : job.members[id].ranks) members[rank] = id;
  }
  Json list = Json::array();
  for (const auto& [rank, id] : members) {
    list.push_back({{"rank", rank}, {"hosts", addresses_json(job, {&id, 1})}});
  }
  return list;
}

Json lateness_json(const Job& job) {
  Json list = Json::array();
  for (const MemberId id : in_rank_order(job)) {
    if (const std::optional<Nanos> late = job.members[id].late)
      list.push_back({{"hosts", addresses_json(job, {&id, 1})}, {"late_s", to_seconds(*late)}});
  }
  return list;
}

/// The members that the waits lead to, where the captures cannot follow them further.
std::vector<MemberId> to_capture_next(const Job& job) {
  const std::optional<Standstill>& stop = job.standstill;
  if (stop && stop->is_untraced() && stop->silence > stop->longest_earlier_wait)
    return stop->members;
  for (const Straggler& late : job.stragglers) {
    if (late.kind != Straggler::Kind::slow_host && late.kind != Straggler::Kind::slow_link)
      return late.members;
  }
  return {};
}

Json waiting_json(const Job& job) {
  Json list = Json::array();
  for (const Edge& edge : job.edges) {
    if (list.size() == most_detailed) break;
    list.push_back({{"from", rank_or_null(edge.from_rank)},
                    {"to", rank_or_null(edge.to_rank)},
                    {"src", job.members[edge.from].hosts[0].text()},
                    {"dst", job.members[edge.to].hosts[0].text()},
                    {"connections", edge.connections},
                    {"transfers", edge.transfers},
                    {"bytes", edge.bytes},
                    {"late_sender_s", to_seconds(edge.late_sender)},
                    {"late_receiver_s", to_seconds(edge.late_receiver)},
                    {"network_s", to_seconds(edge.network)}});
  }
  return list;
}

Json collectives_json(const Job& job, Nanos start) {
  Json list = Json::array();
  for (const Collective& each : job.collectives) {
    if (list.size() == most_detailed) break;
    list.push_back({{"start_time_s", to_seconds(each.start - start)},
                    {"duration_s", to_seconds(each.end - each.start)},
                    {"steps", each.steps},
                    {"bytes", each.bytes},
                    {"bus_bandwidth_bps", bus_bandwidth(each)}});
  }
  return list;
}

}  // namespace

Json job_json(const Job& job, Nanos start) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> edges;
  for (const Edge& edge : job.edges) {
    if (edge.from_rank && edge.to_rank) edges.emplace(*edge.from_rank, *edge.to_rank);
  }
  std::vector<MemberId> unranked;
  std::vector<MemberId> beyond;
  for (MemberId id = 0; id < job.members.size(); ++id) {
    if (job.members[id].ranks.empty()) unranked.push_back(id);
    if (!job.members[id].in_view) beyond.push_back(id);
  }
  return {{"ranks", ranks_json(job)},
          {"edges", edges},
          {"shape", shape_names[static_cast<int>(job.shape)]},
          {"ranks_are_positions", job.numbering != Numbering::ranks},
          {"unranked_hosts", addresses_json(job, unranked)},
          {"hosts_not_in_view", addresses_json(job, beyond)},
          {"capture_next", addresses_json(job, to_capture_next(job))},
          {"nccl_versions", text_or_null(job.versions)},
          {"immediate", text_or_null(job.immediate)},
          {"start_time_s", to_seconds(job.start - start)},
          {"duration_s", to_seconds(job.end - job.start)},
          {"collective_count", job.collectives.size()},
          {"collectives", collectives_json(job, start)},
          {"lateness", lateness_json(job)},
          {"waiting", waiting_json(job)}};
}

Json views_json(const std::vector<View>& views) {
  Json list = Json::array();
  for (const View& view : views) {
    list.push_back({{"path", view.name},
                    {"frames", view.frames},
                    {"shared_frames", view.shared_frames},
                    {"clock", view.clock},
                    {"clock_offset_s", to_seconds(view.offset)},
                    {"clock_drift_ppm", view.drift * 1e6},
                    {"clock_error_s", to_seconds(view.error)}});
  }
  return list;
}

}  // namespace rdmascope::job
