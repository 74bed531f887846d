#include "run/job/survey.h"

#include <algorithm>
#include <mutex>

#include "analysis/job/clocks.h"
#include "base/text.h"
#include "run/job/job_reader.h"
#include "run/side_by_side.h"

namespace rdmascope {
namespace {

/// Scans and floods of other traffic must not fill the memory.
constexpr std::size_t most_other_routes = 1 << 20;

/// Of one capture.
struct SurveyedRoutes {
  JobRoutes routes;
  /// Some traffic that is not RDMA is missing from them.
  bool full = false;
};

void note_routes(std::span<const Packet> packets, std::uint16_t capture, std::size_t most,
                 SurveyedRoutes& own, job::View& view) {
  const Packet* before = nullptr;
  for (const Packet& packet : packets) {
    if (!can_be_shared(packet)) continue;
    const Packet* last = std::exchange(before, &packet);
    if (last != nullptr && last->src == packet.src && last->dst == packet.dst &&
        last->kind == packet.kind) {
      continue;
    }
    const bool is_rdma = packet.kind == PacketKind::rdma;
    if (!is_rdma && own.routes.size() >= most) {
      own.full = true;
      continue;
    }
    JobRoute& route = own.routes[{packet.src, packet.dst}];
    if (!route.time && is_traceable(packet)) {
      route = {.capture = capture,
               .interface = packet.interface,
               .vlan = packet.vlan,
               .ttl = packet.ttl,
               .cooked = packet.cooked,
               .time = packet.time};
    }
    if (is_rdma && !std::exchange(route.has_rdma, true))
      view.pairs.insert(std::minmax(packet.src, packet.dst));
  }
}

/// Needs the clocks, to tell which capture showed a route first.
void join_routes(const std::vector<SurveyedRoutes>& captures, JobSurvey& survey) {
  for (std::size_t capture = 0; capture < captures.size(); ++capture) {
    for (auto [hosts, own] : captures[capture].routes) {
      if (own.time)
        own.time = job::aligned(*own.time, survey.views[capture], survey.starts[capture]);
      const auto [place, is_new] = survey.routes.try_emplace(hosts, own);
      if (is_new) continue;
      JobRoute& route = place->second;
      own.witnesses += route.witnesses++;
      if (own.time && (!route.time || own.time < route.time)) route = own;
    }
  }
  if (std::ranges::none_of(captures, &SurveyedRoutes::full)) return;
  for (auto& [hosts, route] : survey.routes) route.witnesses = JobRoute::unknown;
}

}  // namespace

JobSurvey survey_job(const std::vector<PathInput>& inputs, const RunOptions& options,
                     const RunHooks& hooks) {
  const std::size_t count = inputs.size();
  JobSurvey survey;
  survey.views.resize(count);
  survey.interfaces.resize(count);
  std::vector clocks(count,
                     job::ClockSamples{std::clamp<std::size_t>(500'000 / count, 2'048, 16'384)});
  std::vector<SurveyedRoutes> routes(count);
  std::mutex progress;
  std::size_t captures_read = 0;
  const auto count_frames = [&](std::size_t frames) {
    const std::scoped_lock lock{progress};
    survey.frames += frames;
    captures_read += frames == 0 ? 1 : 0;
    if (hooks.progress)
      hooks.progress(survey.frames,
                     static_cast<double>(captures_read) / static_cast<double>(count) / 2);
  };

  const auto read = [&](std::size_t capture) {
    JobReader reader{inputs[capture]};
    job::View& view = survey.views[capture];
    PacketRoom room;
    for (bool more = true; more;) {
      const std::span<const Packet> packets = reader.next(options.decode, room);
      more = !packets.empty();
      if (more && view.frames == 0) clocks[capture].start = packets[0].time;
      view.frames += packets.size();
      for (const Packet& packet : packets) clocks[capture].add(packet);
      note_routes(packets, capture, most_other_routes / count, routes[capture], view);
      count_frames(packets.size());
    }
    survey.interfaces[capture] = reader.info().interfaces;
    for (const CaptureInterface& interface : survey.interfaces[capture])
      clocks[capture].resolution = std::max(clocks[capture].resolution, interface.time_resolution);
    view.name = printable(inputs[capture].name);
  };
  for (const std::exception_ptr& failure : side_by_side(count, options.threads, read)) {
    if (failure) std::rethrow_exception(failure);
  }

  survey.starts.reserve(count);
  for (const job::ClockSamples& each : clocks) survey.starts.push_back(each.start);
  survey.longest_transit = job::align_views(clocks, survey.views);
  join_routes(routes, survey);
  return survey;
}

}  // namespace rdmascope
