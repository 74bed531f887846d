#include "capture/file_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/prefetch.h"
#include "base/text.h"
#include "capture/decompress.h"
#include "capture/foreign_formats.h"
#include "capture/input_limits.h"
#include "capture/record_parser.h"
#include "capture/selection.h"

namespace rdmascope {
namespace {

/// Reads straight into a batch, and carries only the unfinished last record over to the next.
class FileSource final : public FrameSource {
 public:
  FileSource(std::unique_ptr<ByteStream> bytes, const std::string& path)
      : bytes_{std::move(bytes)} {
    try {
      recognise(path);
    } catch (const ReadFault& fault) {
      throw InputError{fmt::format("{}: {}", input_name(path), fault.what())};
    }
    // Reading ahead brings the interfaces, and the errors of a useless file, to the opening.
    if (!fill(read_ahead_) && !info_.problems.empty()) {
      throw InputError{
          fmt::format("{}: no frame can be read: {}", input_name(path), info_.problems[0].message)};
    }
    unreserved_ = bytes_->position();
  }

  bool next(FrameBatch& batch) override {
    if (read_ahead_.frames.empty()) return fill(batch);
    batch = std::exchange(read_ahead_, {});
    return true;
  }

  const CaptureInfo& info() const override { return info_; }
  std::optional<double> progress() const override { return bytes_->progress(); }

  std::optional<std::uint64_t> reserve() override {
    // The first batch has been read already.
    if (!std::exchange(has_reserved_, true) || !unreserved_ || out_of_step_) return std::nullopt;
    return std::exchange(*unreserved_, *unreserved_ + batch_bytes);
  }
  void load(FrameBatch& batch, std::uint64_t reserved) const override {
    batch.loaded_from = reserved;
    batch.loaded_bytes =
        bytes_->read_at(reserved, room_in(batch.storage, lead_in(batch.storage, reserved)));
  }

 private:
  /// New bytes go this far into a batch, which leaves room before them for most unfinished records.
  static constexpr std::size_t usual_lead = 16 << 10;

  /// The kernel copies fastest between like places in a cache line, and AMD's processors several
  /// times more slowly between places that are nearly alike.
  static std::size_t lead_in(std::vector<std::uint8_t>& storage, std::uint64_t position) {
    const auto address =
        reinterpret_cast<std::uintptr_t>(room_in(storage, usual_lead + cache_line).data());
    return usual_lead + (position - address) % cache_line;
  }

  static std::span<std::uint8_t> room_in(std::vector<std::uint8_t>& storage, std::size_t lead) {
    if (storage.size() < lead + batch_bytes) storage.resize(lead + batch_bytes);
    return {&storage[lead], batch_bytes};
  }

  void recognise(const std::string& path) {
    constexpr std::size_t magic_size = 4;
    constexpr std::size_t sample_size = 32 << 10;
    // A web server may compress a compressed file again.
    constexpr int most_layers = 2;

    std::string layers;
    bytes_->read_up_to(magic_size, carried_);
    for (int i = 0; i < most_layers && !compression_of(carried_).empty(); ++i) {
      layers.insert(0, fmt::format(", {}", compression_of(carried_)));
      bytes_ = decompress(std::exchange(carried_, {}), std::move(bytes_));
      bytes_->read_up_to(magic_size, carried_);
    }
    info_.compressed = !layers.empty();
    if (carried_.empty()) {
      throw ReadFault{bytes_->interrupted() ? "stopped before any data came"
                      : path == "-"         ? "the input is empty"
                                            : "the file is empty"};
    }
    const auto choose = [&](const char* format, std::unique_ptr<RecordParser> parser) {
      info_.format = format + layers;
      parser_ = std::move(parser);
      return parser_ != nullptr;
    };
    if (choose("pcap", pcap_parser(carried_)) || choose("pcapng", pcapng_parser(carried_))) return;
    bytes_->read_up_to(sample_size, carried_);
    if (!choose("ERF", erf_parser(carried_)))
      throw ReadFault{explain_foreign_format(carried_, path)};
  }

  bool fill(FrameBatch& batch) {
    batch.frames.clear();
    if (ended_) return false;
    try {
      read_some_frames(batch);
    } catch (const ReadFault& fault) {
      // The parser stops at the record at fault, so the frames before it stand.
      offset_ += cursor_.at - parse_start_;
      const std::string place =
          cursor_.number == 0 ? "" : fmt::format(", after frame {}", grouped(cursor_.number));
      end_with(fault.kind(), fmt::format("{}{}, {}", fault.what(), place, byte_place()));
    }
    return !batch.frames.empty();
  }

  void read_some_frames(FrameBatch& batch) {
    std::vector<std::uint8_t>& storage = batch.storage;
    const std::size_t lead = lead_in(storage, bytes_->position().value_or(0));
    // The bytes that are yet to be parsed lie between these two.
    std::size_t end = std::max(lead, carried_.size());
    const std::size_t start = end - carried_.size();
    std::ranges::copy(carried_, room_in(storage, end).data() - carried_.size());
    // Only what recognise() read can hold whole records before any more is read.
    for (bool must_read = std::exchange(started_, true);; must_read = true) {
      // The parsers refuse an oversized record before this could grow without end.
      const std::span<std::uint8_t> room = room_in(storage, end);
      cursor_.at = parse_start_ = &storage[start];
      std::size_t got = std::exchange(batch.loaded_bytes, 0);
      if (got != 0 && batch.loaded_from != bytes_->position()) out_of_step_ = true;
      if (got != 0 && end == lead && batch.loaded_from == bytes_->position()) {
        bytes_->skip(got);
      } else {
        got = must_read ? bytes_->read(room) : 0;
      }
      if (got == 0 && must_read) return reach_end(end - start);
      cursor_.end = room.data() + got;
      parser_->parse(cursor_, batch.frames, info_);
      offset_ += cursor_.at - parse_start_;
      if (!batch.frames.empty()) return carried_.assign(cursor_.at, cursor_.end);
      if (cursor_.at != parse_start_) std::memmove(&storage[start], cursor_.at, cursor_.left());
      end = start + cursor_.left();
    }
  }

  void reach_end(std::size_t unparsed) {
    ended_ = true;
    info_.interrupted = bytes_->interrupted();
    if (unparsed == 0 || info_.interrupted) return;
    const std::string part =
        offset_ == 0 ? "its header" : fmt::format("record {}", grouped(cursor_.number + 1));
    offset_ += unparsed;
    end_with(ReadProblem::Kind::damaged,
             fmt::format("the file ends inside {}, {}", part, byte_place()));
  }

  void end_with(ReadProblem::Kind kind, std::string message) {
    ended_ = true;
    info_.problems.push_back({kind, std::move(message), cursor_.number});
  }

  std::string byte_place() const {
    return fmt::format("at byte {}{}", grouped(offset_),
                       info_.compressed ? " once decompressed" : "");
  }

  std::unique_ptr<ByteStream> bytes_;
  std::unique_ptr<RecordParser> parser_;
  ParseCursor cursor_;
  CaptureInfo info_;
  FrameBatch read_ahead_;
  std::vector<std::uint8_t> carried_;
  /// Of the first byte not yet parsed.
  std::uint64_t offset_ = 0;
  /// Where that byte lies, while the parser runs.
  const std::uint8_t* parse_start_ = nullptr;
  // Only reserve() touches these.
  std::optional<std::uint64_t> unreserved_;
  bool has_reserved_ = false;
  /// A record took several batches' bytes, so what is loaded from then on would be of no use.
  std::atomic<bool> out_of_step_ = false;
  bool started_ = false;
  bool ended_ = false;
};

class MemoryStream final : public ByteStream {
 public:
  MemoryStream(Bytes bytes, std::size_t piece) : rest_{bytes}, piece_{piece} {}

  std::size_t read(std::span<std::uint8_t> into) override {
    const std::size_t count = std::min({into.size(), rest_.size(), piece_});
    std::copy_n(rest_.begin(), count, into.begin());
    rest_ = rest_.subspan(count);
    return count;
  }
  std::optional<double> progress() const override { return std::nullopt; }
  bool interrupted() const override { return false; }

 private:
  Bytes rest_;
  std::size_t piece_;
};

}  // namespace

std::unique_ptr<FrameSource> read_capture(std::unique_ptr<ByteStream> bytes,
                                          const std::string& path) {
  return std::make_unique<FileSource>(std::move(bytes), path);
}

std::unique_ptr<FrameSource> read_capture(Bytes bytes, std::size_t piece) {
  return read_capture(std::make_unique<MemoryStream>(bytes, piece), "memory");
}

std::unique_ptr<FrameSource> open_capture(const std::string& path, const ReadOptions& options) {
  return select_frames(read_capture(open_bytes(path), path), options);
}

}  // namespace rdmascope
