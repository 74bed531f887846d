#include <fmt/format.h>

#include <cstdlib>

#include "base/text.h"
#include "report/sections/sections.h"

namespace rdmascope {
namespace {

/// All that passed through a segment one way.
struct PathLeg {
  const PathPoint& from;
  const PathPoint& to;
  DelayVariation delay;
  CrossingCounts counts;
  std::vector<const Crossing*> crossings;
};

PathLeg leg_of(const PathFacts& path, std::size_t index, int direction) {
  const PathSegment& segment = path.segments[index];
  PathLeg leg{path.points[index + direction], path.points[index + 1 - direction],
              segment.delay[direction]};
  for (const Crossing& crossing : segment.crossings) {
    if (crossing.from != index + direction) continue;
    leg.counts.add(crossing.counts);
    leg.crossings.push_back(&crossing);
  }
  return leg;
}

Json seconds_or_null(const std::optional<Nanos>& time) {
  return time ? Json(to_seconds(*time)) : Json();
}

Json crossing_counts_json(const CrossingCounts& counts) {
  return {{"matched_packets", counts.matched},
          {"lost_packets", counts.lost},
          {"capture_missed_packets", counts.missed_by_tap},
          {"undetermined_packets", counts.undetermined},
          {"duplicated_packets", counts.duplicated},
          {"corrupted_packets", counts.corrupted},
          {"remarked_packets", counts.remarked},
          {"ce_marked_packets", counts.ce_marked},
          {"ecn_cleared_packets", counts.ecn_cleared}};
}

Json leg_json(const PathLeg& leg) {
  Json json = crossing_counts_json(leg.counts);
  json["delay_variation"] = leg.delay.samples == 0
                                ? Json()
                                : Json{{"samples", leg.delay.samples},
                                       {"median_s", to_seconds(leg.delay.median)},
                                       {"p99_s", to_seconds(leg.delay.p99)}};
  json["hosts"] = Json::array();
  for (const Crossing* crossing : leg.crossings) {
    Json& hosts = json["hosts"].emplace_back(
        Json{{"src", crossing->src.text()}, {"dst", crossing->dst.text()}});
    hosts.update(crossing_counts_json(crossing->counts));
  }
  return json;
}

Json path_json(const PathFacts& path) {
  Json json = {{"points", Json::array()}, {"segments", Json::array()}};
  for (const PathPoint& point : path.points) {
    json["points"].push_back({{"path", point.name},
                              {"frames", point.frames},
                              {"rdma_packets", point.rdma_packets},
                              {"clock_offset_s", seconds_or_null(point.clock_offset)},
                              {"capture_missed_packets", point.missed}});
  }
  for (std::size_t i = 0; i < path.segments.size(); ++i) {
    const PathSegment& segment = path.segments[i];
    json["segments"].push_back({{"from", path.points[i].name},
                                {"to", path.points[i + 1].name},
                                {"clock_offset_s", seconds_or_null(segment.clock_offset)},
                                {"overlap_s", to_seconds(segment.overlap)},
                                {"round_trip_s", seconds_or_null(segment.round_trip)},
                                {"outside_overlap_packets", segment.outside_overlap},
                                {"off_path_packets", segment.off_path},
                                {"forward", leg_json(leg_of(path, i, 0))},
                                {"reverse", leg_json(leg_of(path, i, 1))}});
  }
  return json;
}

/// Points go by number, as their names would make the rows too wide.
Table path_table(const PathFacts& path) {
  Table table{"Path",
              {"Points", "Passed", "Lost", "Unsure", "Remarked", "CE set", "ECN wiped",
               "Queueing median/p99"},
              {},
              /*essential=*/true};
  for (std::size_t i = 0; i < path.segments.size(); ++i) {
    for (const int direction : {0, 1}) {
      const PathLeg leg = leg_of(path, i, direction);
      if (leg.crossings.empty()) continue;
      const CrossingCounts& counts = leg.counts;
      table.rows.push_back(
          {fmt::format("{} → {}", i + 1 + direction, i + 2 - direction), grouped(counts.matched),
           grouped(counts.lost), grouped(counts.undetermined), grouped(counts.remarked),
           grouped(counts.ce_marked), grouped(counts.ecn_cleared),
           leg.delay.samples == 0
               ? "-"
               : human_duration(leg.delay.median) + " / " + human_duration(leg.delay.p99)});
    }
  }
  return table;
}

std::string point_sentence(const PathFacts& path, std::size_t index) {
  const PathPoint& point = path.points[index];
  std::string text = fmt::format("Point {} is {}, with {}", index + 1, point.label,
                                 counted(point.rdma_packets, "RDMA packet"));
  if (point.missed > 0) text += fmt::format("; its capture missed {} more", grouped(point.missed));
  if (index == 0) return text + ".";

  const PathSegment& segment = path.segments[index - 1];
  if (!segment.clock_offset)
    return text + fmt::format(". It shares no packet with point {}.", index);
  text +=
      fmt::format(". It overlaps point {} for {}, its clock {} {}", index,
                  human_duration(segment.overlap), human_duration(std::abs(*segment.clock_offset)),
                  *segment.clock_offset < 0 ? "behind" : "ahead");
  if (segment.round_trip)
    text +=
        fmt::format(", and the round trip between them is {}", human_duration(*segment.round_trip));
  text += ".";
  CrossingCounts counts;
  for (const Crossing& crossing : segment.crossings) counts.add(crossing.counts);
  const std::pair<std::uint64_t, const char*> remarks[] = {
      {counts.corrupted, "Corrupted on the way"},
      {counts.duplicated, "Extra copies"},
      {segment.off_path, "Not compared, as only one of the two sees their flows"}};
  for (const auto& [count, what] : remarks) {
    if (count > 0) text += fmt::format(" {}: {}.", what, counted(count, "packet"));
  }
  return text;
}

}  // namespace

void add_path_section(const PathFacts& path, CaptureReport& report) {
  report.traces_path = true;
  std::vector<std::string> sentences;
  for (std::size_t i = 0; i < path.points.size(); ++i) sentences.push_back(point_sentence(path, i));
  sentences.emplace_back(
      "Streams, totals and findings that name no other point are those of point 1.");
  report.overview.insert(report.overview.begin(), sentences.begin(), sentences.end());
  if (Table table = path_table(path); !table.rows.empty())
    report.tables.insert(report.tables.begin(), std::move(table));
  report.details["trace"] = path_json(path);
}

}  // namespace rdmascope
