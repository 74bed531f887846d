#include "facts/timeline/pause_recorder.h"

namespace rdmascope {

void PauseRecorder::on_event(const Event& event) {
  constexpr std::size_t most_histories = 64;
  constexpr std::size_t most_periods = 4096;
  const auto* pause = std::get_if<PauseEpisode>(&event);
  if (pause == nullptr) return;
  const std::tuple key{pause->interface, pause->sender, pause->priority};
  if (histories_.size() == most_histories && !histories_.contains(key)) return;
  histories_.try_emplace(key, most_periods)
      .first->second.add(pause->span.first.time, pause->span.last.time);
}

const PauseHistory& PauseRecorder::history_of(const Pauses& pauses) const {
  const auto found = histories_.find({pauses.interface, pauses.sender, pauses.priority});
  const auto total = [](const PauseHistory& history) {
    return history.periods().empty() ? 0 : history.periods().back().paused_so_far;
  };
  return found != histories_.end() && total(found->second) == total(pauses.history)
             ? found->second
             : pauses.history;
}

}  // namespace rdmascope
