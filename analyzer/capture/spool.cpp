#include "capture/spool.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "capture/byte_stream.h"
#include "capture/file_source.h"
#include "capture/selection.h"

namespace rdmascope {
namespace {

std::string spool_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

[[noreturn]] void fail_to_spool(const std::string& path) {
  const char* cause = std::strerror(errno);
  throw InputError{fmt::format("{}: cannot keep a copy in {} for a second reading: {}; set TMPDIR",
                               input_name(path), printable(spool_folder()), cause)};
}

/// Copies what passes through it.
class CopyingStream final : public ByteStream {
 public:
  CopyingStream(const std::string& path, std::FILE* copy)
      : path_{path}, original_{open_bytes(path)}, copy_{copy} {}

  std::size_t read(std::span<std::uint8_t> into) override {
    const std::size_t count = original_->read(into);
    if (std::fwrite(into.data(), 1, count, copy_) != count) fail_to_spool(path_);
    return count;
  }
  std::optional<double> progress() const override { return std::nullopt; }
  bool interrupted() const override { return original_->interrupted(); }

 private:
  std::string path_;
  std::unique_ptr<ByteStream> original_;
  std::FILE* copy_;
};

class SpooledStream final : public ByteStream {
 public:
  SpooledStream(std::shared_ptr<std::FILE> copy, bool interrupted)
      : copy_{std::move(copy)}, size_{ftello(copy_.get())}, interrupted_{interrupted} {}

  std::size_t read(std::span<std::uint8_t> into) override {
    const ssize_t count = pread(fileno(copy_.get()), into.data(), into.size(), offset_);
    if (count < 0)
      throw ReadFault{fmt::format("reading its copy failed ({})", std::strerror(errno))};
    offset_ += count;
    return count;
  }
  std::optional<double> progress() const override {
    return static_cast<double>(offset_) / static_cast<double>(size_);
  }
  bool interrupted() const override { return interrupted_; }

 private:
  std::shared_ptr<std::FILE> copy_;
  off_t size_;
  off_t offset_ = 0;
  bool interrupted_;
};

}  // namespace

Rereadable::Rereadable(const std::string& path) : path_{path} {
  // open() has the words for a path that does not exist.
  if (can_reopen(path) || (path != "-" && access(path.c_str(), F_OK) != 0)) return;
  std::string name = spool_folder() + "/rdmascope-XXXXXX";
  const int descriptor = mkstemp(name.data());
  std::FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "w+b");
  if (file == nullptr) fail_to_spool(path);
  copy_.reset(file, std::fclose);
  unlink(name.c_str());

  // Parsing while copying keeps an endless stream of something else from filling the disk.
  const auto source = read_capture(std::make_unique<CopyingStream>(path, file), path);
  for (FrameBatch batch; source->next(batch);) {
  }
  interrupted_ = source->info().interrupted;
  if (std::fflush(file) != 0) fail_to_spool(path);
}

std::unique_ptr<FrameSource> Rereadable::open(const ReadOptions& options) const {
  if (!copy_) return open_capture(path_, options);
  return select_frames(read_capture(std::make_unique<SpooledStream>(copy_, interrupted_), path_),
                       options);
}

std::unique_ptr<ByteStream> Rereadable::bytes() const {
  if (!copy_) return open_bytes(path_);
  return std::make_unique<SpooledStream>(copy_, interrupted_);
}

}  // namespace rdmascope
