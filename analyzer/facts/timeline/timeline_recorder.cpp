#include "facts/timeline/timeline_recorder.h"

#include <algorithm>

#include "wire/infiniband/opcode.h"
#include "wire/infiniband/syndrome.h"

namespace rdmascope {
namespace {

/// Past the first figure, a stream is followed only from its first anomaly on.
constexpr std::size_t most_followed_from_start = 4096;
constexpr std::size_t most_followed = 3 * most_followed_from_start;
constexpr std::size_t most_pooled_points = 300'000;
constexpr std::uint32_t close_up_length = 64;
constexpr std::size_t most_close_up_points_per_stream = 320;

constexpr bool is_anomaly(PointKind kind) { return kind >= PointKind::resent; }

PointKind kind_of(const Packet& packet, const Observation& seen, Role role) {
  if (role == Role::acknowledge)
    return Syndrome{packet.syndrome}.is_ack() ? PointKind::ack : PointKind::nak;
  if (seen.has(mark::retransmission)) return PointKind::resent;
  return seen.has(mark::out_of_order) ? PointKind::late : PointKind::data;
}

}  // namespace

void TimelineRecorder::record(const Packet& packet, const Observation& seen) {
  if (packet.kind == PacketKind::pfc || packet.kind == PacketKind::pause)
    return record_pauses(packet);
  const bool has_bth = packet.kind == PacketKind::rdma;
  if ((!has_bth && seen.stream == no_stream) || seen.has(mark::duplicate)) return;

  TimeBin& bin = bins_.at(packet.time);
  const Role role = has_bth ? opcode_info(packet.opcode).role : Role::unknown;
  if (role == Role::cnp) {
    ++bin.cnps;
    return;
  }
  (seen.has(mark::retransmission) ? bin.resent_bytes : bin.new_bytes) += packet.payload_length;
  if (packet.carrier == Carrier::infiniband ? packet.fecn : packet.ecn() == Ecn::congested)
    ++bin.ce_marks;
  if (seen.ack_rtt >= 0) {
    ++bin.latency_samples;
    add_time(bin.latency_sum, seen.ack_rtt);
    bin.latency_most = std::max(bin.latency_most, seen.ack_rtt);
  }
  if (has_bth && seen.has(mark::sequenced) && seen.stream != no_stream) {
    record_point(seen.stream,
                 {packet.time, seen.sequence, packet.frame, kind_of(packet, seen, role)});
  }
}

void TimelineRecorder::record_pauses(const Packet& packet) {
  const PauseRequest request = read_pause(packet);
  TimeBin& bin = bins_.at(packet.time);
  for (std::size_t priority = 0; priority < request.size(); ++priority) {
    if (request[priority].value_or(0) > 0) ++bin.pauses[priority];
  }
}

void TimelineRecorder::record_point(StreamId id, const SequencePoint& point) {
  const bool anomaly = is_anomaly(point.kind);
  if (id >= streams_.size() || !streams_[id]) {
    if (followed_ >= (anomaly ? most_followed : most_followed_from_start)) return;
    if (id >= streams_.size()) streams_.resize(id + 1);
    streams_[id] = std::make_unique<Followed>();
    ++followed_;
  }
  Followed& stream = *streams_[id];
  record_close_up(stream, point);
  ThinnedPoints& track = stream.by_kind[static_cast<int>(point.kind)];
  if (!track.add(point)) return;
  Pool& pool = pools_[anomaly ? 1 : 0];
  ++pool.held;
  if (const std::size_t size = track.points().size(); size > pool.most_per_kind) {
    track.thin_to(pool.most_per_kind / 2);
    pool.held -= size - track.points().size();
  }
  while (pool.held > most_pooled_points) thin_pool(anomaly);
}

void TimelineRecorder::record_close_up(Followed& stream, const SequencePoint& point) {
  const std::size_t before = stream.close_ups.size();
  const std::size_t ring = stream.recent.size();
  const bool has_room =
      before < most_close_up_points_per_stream && close_up_points_ < most_pooled_points;
  if (is_anomaly(point.kind) && stream.seen >= stream.close_up_ends_at && has_room) {
    stream.close_ups.insert(stream.close_ups.end(), stream.recent.begin(),
                            stream.recent.begin() + std::min<std::size_t>(stream.seen, ring));
    stream.close_up_ends_at = stream.seen + close_up_length;
  }
  if (stream.seen < stream.close_up_ends_at) stream.close_ups.push_back(point);
  stream.recent[stream.seen++ % ring] = point;
  close_up_points_ += stream.close_ups.size() - before;
}

void TimelineRecorder::thin_pool(bool anomalies) {
  Pool& pool = pools_[anomalies ? 1 : 0];
  pool = {.held = 0, .most_per_kind = pool.most_per_kind / 2};
  for (const auto& stream : streams_) {
    for (std::size_t kind = 0; stream && kind < point_kind_count; ++kind) {
      if (is_anomaly(static_cast<PointKind>(kind)) != anomalies) continue;
      stream->by_kind[kind].thin_to(pool.most_per_kind);
      pool.held += stream->by_kind[kind].points().size();
    }
  }
}

Timeline TimelineRecorder::finish(std::span<const StreamId> streams) {
  Timeline timeline{bins_.width(), bins_.take()};
  std::size_t room = budget_.points;
  for (std::size_t index = 0; index < streams.size(); ++index) {
    const StreamId id = streams[index];
    if (id >= streams_.size() || !streams_[id]) continue;
    Followed& stream = *streams_[id];
    const std::size_t share = room / (streams.size() - index);
    StreamTimeline line{.stream = id, .points = std::move(stream.close_ups)};
    auto& points = line.points;
    points.resize(std::min(points.size(), share / 4));
    // The rarest kinds go first, and leave what they do not need to the others.
    for (std::size_t kinds_left = point_kind_count; kinds_left > 0; --kinds_left) {
      ThinnedPoints& track = stream.by_kind[kinds_left - 1];
      track.thin_to((share - std::min(share, points.size())) /
                    std::min<std::size_t>(kinds_left, 3));
      points.insert(points.end(), track.points().begin(), track.points().end());
      line.thinned |= track.thinned();
    }
    std::sort(points.begin(), points.end(), [](const auto& a, const auto& b) {
      return std::pair{a.time, a.frame} < std::pair{b.time, b.frame};
    });
    points.erase(std::unique(points.begin(), points.end(),
                             [](const auto& a, const auto& b) { return a.frame == b.frame; }),
                 points.end());
    room -= std::min(room, points.size());
    timeline.streams.push_back(std::move(line));
  }
  return timeline;
}

}  // namespace rdmascope
