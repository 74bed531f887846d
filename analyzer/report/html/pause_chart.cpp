#include "report/html/pause_chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.h"
#include "rules/fabric/wording.h"

namespace rdmascope {
namespace {

/// Three numbers a period, as scripts/pause_band.js describes.
std::vector<Nanos> period_triples(const PauseHistory& history, Nanos start) {
  std::vector<Nanos> numbers;
  numbers.reserve(3 * history.periods().size());
  PauseHistory::Period last{.end = start};
  for (const PauseHistory::Period& period : history.periods()) {
    const Nanos length = period.end - period.start;
    numbers.insert(numbers.end(), {period.start - last.end, length,
                                   length - (period.paused_so_far - last.paused_so_far)});
    last = period;
  }
  return numbers;
}

/// In order, each as the difference from the last.
std::vector<StreamId> held_streams(const Facts& facts, const Pauses& pauses) {
  std::vector<StreamId> ids;
  if (!pauses.holds_data()) return ids;
  for (const ClassId id : pauses.classes) {
    const auto& streams = facts.fabric.classes[id].streams;
    ids.insert(ids.end(), streams.begin(), streams.end());
  }
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  std::adjacent_difference(ids.begin(), ids.end(), ids.begin());
  return ids;
}

}  // namespace

Json pause_chart(const Facts& facts, const PauseRecorder& recorded, std::size_t sharers) {
  constexpr std::size_t most_lanes = 16;
  constexpr std::size_t most_page_periods = 24'000;
  std::vector<const Pauses*> longest;
  for (const Pauses& pauses : facts.fabric.pauses) {
    if (pauses.paused > 0) longest.push_back(&pauses);
  }
  if (longest.empty()) return {};
  std::stable_sort(longest.begin(), longest.end(),
                   [](const Pauses* a, const Pauses* b) { return a->paused > b->paused; });
  std::string note =
      longest.size() <= most_lanes
          ? ""
          : fmt::format("The {} that paused longest, of {}.", most_lanes, grouped(longest.size()));
  longest.resize(std::min(longest.size(), most_lanes));
  note += speed_caveat(longest[0]->speed);

  const bool several_links = std::any_of(longest.begin(), longest.end(), [&](const Pauses* each) {
    return each->interface != longest[0]->interface;
  });
  std::size_t room = most_page_periods / sharers;
  Json lanes = Json::array();
  for (const Pauses* pauses : longest) {
    const PauseHistory& detailed = recorded.history_of(*pauses);
    const PauseHistory& history = detailed.periods().size() <= room ? detailed : pauses->history;
    room -= std::min(room, history.periods().size());
    Json& lane = lanes.emplace_back();
    lane["label"] = fmt::format(
        "{} by {}{}", priority_text(pauses->priority), device_text(pauses->sender, facts),
        several_links ? fmt::format(", interface {}", pauses->interface) : "");
    lane["periods"] = period_triples(history, facts.census.span.first.time);
    lane["holdsData"] = pauses->holds_data();
    lane["streams"] = held_streams(facts, *pauses);
  }
  return {{"lanes", std::move(lanes)}, {"note", note}};
}

}  // namespace rdmascope
