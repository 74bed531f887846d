#include "capture/joined.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <list>
#include <map>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture/input_limits.h"
#include "capture/selection.h"

namespace rdmascope {
namespace {

/// One of the files. It is open only while the merge is within its time.
struct JoinedPiece {
  std::string path;
  std::uint64_t size = 0;
  Nanos first_time = 0;
  std::unique_ptr<FrameSource> source;
  FrameBatch batch;
  std::size_t position = 0;
  /// Its interfaces' indexes in the joined capture.
  std::vector<std::uint16_t> interfaces;

  const Frame& frame() const { return batch.frames[position]; }
};

class JoinedSource final : public FrameSource {
 public:
  explicit JoinedSource(const std::vector<std::string>& paths) {
    std::map<std::pair<dev_t, ino_t>, std::string> seen;
    for (const std::string& path : paths) {
      struct stat status {};
      // Opening a file that is not there throws, with the right words.
      if ((path == "-" ? fstat(0, &status) : stat(path.c_str(), &status)) != 0) open_bytes(path);
      const auto [earlier, is_new] = seen.try_emplace({status.st_dev, status.st_ino}, path);
      if (!is_new) {
        throw InputError{fmt::format("{} and {} are the same file", input_name(earlier->second),
                                     input_name(path))};
      }
      survey({.path = path, .size = static_cast<std::uint64_t>(status.st_size)});
    }
    if (waiting_.empty() && !info_.problems.empty()) throw InputError{info_.problems[0].message};
    // A shorter name first puts tcpdump's "x.pcap9" before its "x.pcap10".
    waiting_.sort([](const JoinedPiece& a, const JoinedPiece& b) {
      return std::forward_as_tuple(a.first_time, a.path.size(), a.path) <
             std::forward_as_tuple(b.first_time, b.path.size(), b.path);
    });
    info_.format += fmt::format(", {} files joined", paths.size());
  }

  bool next(FrameBatch& batch) override {
    batch.frames.clear();
    std::size_t used = 0;
    for (auto piece = earliest(); piece != open_.end(); piece = earliest()) {
      if (batch.frames.empty() && stands_alone(*piece)) {
        std::swap(batch, piece->batch);
        for (Frame& frame : batch.frames) adopt(*piece, frame);
        refill(piece);
        break;
      }
      Frame frame = piece->frame();
      const std::size_t needed = used + frame.captured_length;
      if (batch.frames.empty() && batch.storage.size() < std::max(needed, batch_bytes)) {
        batch.storage.resize(std::max(needed, batch_bytes));
      }
      if (needed > batch.storage.size() || batch.frames.size() == batch_bytes / 16) break;
      std::copy_n(frame.data, frame.captured_length, batch.storage.data() + used);
      frame.data = batch.storage.data() + std::exchange(used, needed);
      adopt(*piece, frame);
      batch.frames.push_back(frame);
      if (++piece->position == piece->batch.frames.size()) {
        refill(piece);
        if (open_.size() <= 1) break;
      }
    }
    return !batch.frames.empty();
  }

  const CaptureInfo& info() const override { return info_; }

  std::optional<double> progress() const override {
    if (total_size_ == 0) return std::nullopt;
    auto done = static_cast<double>(finished_size_);
    for (const JoinedPiece& piece : open_) {
      done += piece.source->progress().value_or(0) * static_cast<double>(piece.size);
    }
    return done / static_cast<double>(total_size_);
  }

 private:
  using Pieces = std::list<JoinedPiece>;

  /// Learns when a file starts, and closes it again if it can be reopened.
  void survey(JoinedPiece piece) {
    if (!start(piece)) return;
    if (info_.format.empty()) info_.format = piece.source->info().format;
    piece.first_time = piece.frame().time;
    total_size_ += piece.size;
    if (can_reopen(piece.path)) {
      piece.source.reset();
      piece.batch = {};
    }
    waiting_.push_back(std::move(piece));
  }

  bool start(JoinedPiece& piece) {
    try {
      piece.source = open_capture(piece.path);
    } catch (const InputError& error) {
      info_.problems.push_back({ReadProblem::Kind::damaged, error.what(), number_});
      return false;
    }
    piece.interfaces.clear();
    return read_on(piece);
  }

  bool read_on(JoinedPiece& piece) {
    piece.position = 0;
    const bool more = piece.source->next(piece.batch);
    const CaptureInfo& own = piece.source->info();
    if (!map_interfaces(piece, own)) return false;
    if (more) return true;

    for (const ReadProblem& problem : own.problems) {
      info_.problems.push_back(
          {problem.kind, fmt::format("{}: {}", input_name(piece.path), problem.message), number_});
    }
    for (std::size_t i = 0; i < own.interfaces.size(); ++i) {
      std::optional<std::uint64_t>& total = info_.interfaces[piece.interfaces[i]].dropped;
      if (const auto& dropped = own.interfaces[i].dropped) total = total.value_or(0) + *dropped;
    }
    for (const RecordedName& name : own.names) {
      if (info_.names.size() < most_recorded_names) info_.names.push_back(name);
    }
    info_.interrupted |= own.interrupted;
    return false;
  }

  /// Names are ignored, since the two directions of a link come from two ports of a tap.
  bool map_interfaces(JoinedPiece& piece, const CaptureInfo& own) {
    for (std::size_t i = piece.interfaces.size(); i < own.interfaces.size(); ++i) {
      CaptureInterface interface = own.interfaces[i];
      interface.dropped.reset();
      const std::pair key{i, interface.link_type};
      if (!indexes_.contains(key)) {
        if (info_.interfaces.size() == max_interfaces) {
          info_.problems.push_back(
              {ReadProblem::Kind::limit,
               fmt::format("{}: the files have more than the limit of {}", input_name(piece.path),
                           counted(max_interfaces, "interface")),
               number_});
          return false;
        }
        indexes_[key] = info_.interfaces.size();
        info_.interfaces.push_back(interface);
      }
      piece.interfaces.push_back(indexes_[key]);
      Nanos& resolution = info_.interfaces[indexes_[key]].time_resolution;
      resolution = std::max(resolution, interface.time_resolution);
    }
    return true;
  }

  void refill(Pieces::iterator piece) {
    if (read_on(*piece)) return;
    finished_size_ += piece->size;
    open_.erase(piece);
  }

  /// The piece whose frame comes next; on a tie, the one that started first.
  Pieces::iterator earliest() {
    while (true) {
      const auto best = std::min_element(open_.begin(), open_.end(), [](auto& a, auto& b) {
        return a.frame().time < b.frame().time;
      });
      if (waiting_.empty()) return best;
      if (best != open_.end() && best->frame().time <= waiting_.front().first_time) return best;
      if (open_.size() == max_overlapping_files) {
        give_up(
            fmt::format("more than the limit of {} files overlap in time", max_overlapping_files));
      } else if (waiting_.front().source || start(waiting_.front())) {
        open_.splice(open_.end(), waiting_, waiting_.begin());
      } else {
        waiting_.pop_front();
      }
    }
  }

  /// Whether the whole of a piece's batch comes next, so that it can be handed on without a copy.
  bool stands_alone(const JoinedPiece& piece) const {
    return open_.size() == 1 && piece.position == 0 &&
           (waiting_.empty() || piece.batch.frames.back().time <= waiting_.front().first_time);
  }

  void adopt(const JoinedPiece& piece, Frame& frame) {
    frame.number = ++number_;
    frame.interface = piece.interfaces[frame.interface];
  }

  void give_up(std::string why) {
    info_.problems.push_back({ReadProblem::Kind::limit, std::move(why), number_});
    open_.clear();
    waiting_.clear();
  }

  Pieces waiting_;
  Pieces open_;
  CaptureInfo info_;
  /// An interface's place in its file and its link type, to its index in `info_`.
  std::map<std::pair<std::size_t, LinkType>, std::uint16_t> indexes_;
  FrameNumber number_ = 0;
  std::uint64_t total_size_ = 0;
  std::uint64_t finished_size_ = 0;
};

}  // namespace

std::unique_ptr<FrameSource> open_joined(const std::vector<std::string>& paths,
                                         const ReadOptions& options) {
  if (paths.size() == 1) return open_capture(paths[0], options);
  return select_frames(std::make_unique<JoinedSource>(paths), options);
}

}  // namespace rdmascope
