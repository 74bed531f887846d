#include "facts/timeline/stream_tracer.h"

#include <algorithm>
#include <utility>

namespace rdmascope {
namespace {

constexpr std::size_t most_pooled_points = 200'000;
constexpr std::size_t close_up_lead = 16;
constexpr std::uint32_t close_up_length = 64;
constexpr std::size_t most_close_up_points_per_stream = 320;

}  // namespace

void StreamTracer::catch_up(std::span<const Packet> packets, std::span<const Observation> seen) {
  for (const Waiting& each : waiting_) {
    const auto& points = each.stream->by_kind[static_cast<int>(each.kind)].points();
    prefetch(points.data(), points.size() * sizeof(SequencePoint));
  }
  for (const Waiting& each : waiting_) keep(packets.first(each.index + 1), seen, each.kind);
  waiting_.clear();
}

void StreamTracer::keep(std::span<const Packet> packets, std::span<const Observation> seen,
                        PointKind kind) {
  const std::size_t index = packets.size() - 1;
  const StreamId id = seen[index].stream;
  if (id >= slots_.size() || slots_[id] == 0) {
    if (followed_.size() >= most_followed) return;
    if (id >= slots_.size()) slots_.resize(id + 1);
    followed_.push_back({.id = id, .began_late = followed_.size() >= most_followed_from_start});
    gates_.emplace_back();
    slots_[id] = static_cast<std::uint16_t>(followed_.size());
  }
  const std::size_t slot = slots_[id] - 1U;
  Followed& stream = followed_[slot];
  const SequencePoint point{packets[index].time, seen[index].sequence, packets[index].frame, kind};
  const bool anomaly = is_anomaly(kind);
  if (anomaly && stream.close_up_left == 0) start_close_up(stream, packets.first(index), seen);
  if (stream.close_up_left > 0) {
    --stream.close_up_left;
    ++close_up_points_;
    stream.close_ups.push_back(point);
  }

  if (ThinnedPoints& track = stream.by_kind[static_cast<int>(kind)]; track.add(point)) {
    Pool& pool = pools_[anomaly ? 1 : 0];
    ++pool.held;
    if (const std::size_t size = track.points().size(); size > pool.most_per_kind) {
      track.thin_to(pool.most_per_kind / 2);
      pool.held -= size - track.points().size();
    }
    while (pool.held > most_pooled_points) thin_pool(anomaly);
  }
  for (std::size_t each = 0; each < ordinary_point_kinds; ++each)
    gates_[slot][each] = stream.close_up_left > 0 ? PointGate{} : stream.by_kind[each].gate();
}

void StreamTracer::start_close_up(Followed& stream, std::span<const Packet> earlier,
                                  std::span<const Observation> seen) {
  const std::size_t before = stream.close_ups.size();
  if (before >= most_close_up_points_per_stream || close_up_points_ >= most_pooled_points) return;
  stream.close_up_left = close_up_length;
  for (std::size_t i = earlier.size();
       i-- > 0 && stream.close_ups.size() < before + close_up_lead;) {
    if (seen[i].stream != stream.id) continue;
    if (const std::optional<PointKind> kind = kind_of(earlier[i], seen[i]))
      stream.close_ups.push_back({earlier[i].time, seen[i].sequence, earlier[i].frame, *kind});
  }
  close_up_points_ += stream.close_ups.size() - before;
}

void StreamTracer::thin_pool(bool anomalies) {
  Pool& pool = pools_[anomalies ? 1 : 0];
  pool = {.held = 0, .most_per_kind = pool.most_per_kind / 2};
  for (Followed& stream : followed_) {
    for (std::size_t kind = 0; kind < point_kind_count; ++kind) {
      if (is_anomaly(static_cast<PointKind>(kind)) != anomalies) continue;
      stream.by_kind[kind].thin_to(pool.most_per_kind);
      pool.held += stream.by_kind[kind].points().size();
    }
  }
}

StreamTimeline StreamTracer::timeline_of(Followed& stream, std::size_t share) {
  StreamTimeline line{stream.id, stream.began_late, std::move(stream.close_ups)};
  auto& points = line.points;
  std::vector<ThinnedPoints*> tracks;
  for (ThinnedPoints& track : stream.by_kind) {
    if (!track.points().empty()) tracks.push_back(&track);
  }
  std::size_t held = 0;
  for (const ThinnedPoints* track : tracks) held += track->points().size();
  points.resize(std::min(points.size(), share / 4));
  // The rarest kinds go first, and leave what they do not need to the others.
  std::stable_sort(tracks.begin(), tracks.end(), [](const auto* a, const auto* b) {
    return a->points().size() < b->points().size();
  });
  std::size_t kinds_left = tracks.size();
  for (ThinnedPoints* track : tracks) {
    if (held > share) track->thin_to((share - std::min(share, points.size())) / kinds_left--);
    points.insert(points.end(), track->points().begin(), track->points().end());
    line.thinned |= track->thinned();
  }
  std::sort(points.begin(), points.end(), [](const auto& a, const auto& b) {
    return std::pair{a.time, a.frame} < std::pair{b.time, b.frame};
  });
  points.erase(std::unique(points.begin(), points.end(),
                           [](const auto& a, const auto& b) { return a.frame == b.frame; }),
               points.end());
  return line;
}

std::vector<StreamTimeline> StreamTracer::finish(std::span<const StreamId> featured,
                                                 std::size_t points) {
  std::vector<Followed*> first;
  std::vector<Followed*> others;
  for (Followed& stream : followed_) {
    const bool is_featured =
        std::find(featured.begin(), featured.end(), stream.id) != featured.end();
    (is_featured ? first : others).push_back(&stream);
  }
  std::vector<StreamTimeline> lines;
  lines.reserve(followed_.size());
  const auto share_out = [&](const std::vector<Followed*>& streams, std::size_t room) {
    for (std::size_t index = 0; index < streams.size() && room > 0; ++index) {
      lines.push_back(timeline_of(*streams[index], room / (streams.size() - index)));
      room -= std::min(room, lines.back().points.size());
    }
    return room;
  };
  const std::size_t for_others = others.empty() ? 0 : points / 2;
  share_out(others, for_others + share_out(first, points - for_others));
  std::sort(lines.begin(), lines.end(),
            [](const auto& a, const auto& b) { return a.stream < b.stream; });
  return lines;
}

}  // namespace rdmascope
