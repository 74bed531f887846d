#include "capture/byte_stream.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/text.h"
#include "capture/stop.h"

namespace rdmascope {
namespace {

class DescriptorStream final : public ByteStream {
 public:
  explicit DescriptorStream(int descriptor) : descriptor_{descriptor} {
    struct stat status {};
    fstat(descriptor_, &status);
    regular_ = S_ISREG(status.st_mode);
    size_ = status.st_size;
    // Standard input may be a file of which part has been read.
    if (regular_) offset_ = lseek(descriptor_, 0, SEEK_CUR);
    // Both are hints, and reading works without them.
    if (regular_) posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL);
    if (S_ISFIFO(status.st_mode)) fcntl(descriptor_, F_SETPIPE_SZ, 1 << 20);
  }
  DescriptorStream(const DescriptorStream&) = delete;
  DescriptorStream& operator=(const DescriptorStream&) = delete;
  ~DescriptorStream() override { close(descriptor_); }

  std::size_t read(std::span<std::uint8_t> into) override {
    while (regular_ || wait_for_input(descriptor_)) {
      const ssize_t count = ::read(descriptor_, into.data(), into.size());
      if (count < 0 && (errno == EINTR || errno == EAGAIN)) continue;
      if (count < 0) throw ReadFault{fmt::format("reading failed ({})", std::strerror(errno))};
      if (count == 0 && regular_) check_not_shrunk();
      offset_ += count;
      return count;
    }
    interrupted_ = true;
    return 0;
  }

  std::optional<double> progress() const override {
    if (!regular_ || size_ == 0) return std::nullopt;
    return std::min(1.0, static_cast<double>(offset_) / static_cast<double>(size_));
  }

  bool interrupted() const override { return interrupted_; }

  std::optional<std::uint64_t> position() const override {
    return regular_ ? std::optional<std::uint64_t>{offset_} : std::nullopt;
  }
  std::size_t read_at(std::uint64_t position, std::span<std::uint8_t> into) const override {
    return std::max<ssize_t>(
        pread(descriptor_, into.data(), into.size(), static_cast<off_t>(position)), 0);
  }
  void skip(std::size_t count) override {
    offset_ += static_cast<off_t>(count);
    lseek(descriptor_, offset_, SEEK_SET);
  }

 private:
  void check_not_shrunk() const {
    struct stat status {};
    if (fstat(descriptor_, &status) == 0 && status.st_size < size_) {
      throw ReadFault{fmt::format("the file shrank from {} to {} while it was being read",
                                  counted(size_, "byte"), grouped(status.st_size))};
    }
  }

  int descriptor_;
  bool regular_ = false;
  bool interrupted_ = false;
  off_t size_ = 0;
  off_t offset_ = 0;
};

}  // namespace

void ByteStream::read_up_to(std::size_t count, std::vector<std::uint8_t>& bytes) {
  std::vector<std::uint8_t> more(count);
  while (bytes.size() < count) {
    const std::size_t got = read(std::span{more}.first(count - bytes.size()));
    if (got == 0) return;
    bytes.insert(bytes.end(), more.data(), more.data() + got);
  }
}

std::unique_ptr<ByteStream> open_bytes(const std::string& path) {
  const auto refusal = [&](const char* cause) {
    return InputError{fmt::format("{}: {}", input_name(path), cause)};
  };
  // Without O_NONBLOCK, opening a named pipe would wait for its writer, deaf to a stop request.
  const int descriptor = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) throw refusal(errno == ENOENT ? "no such file" : std::strerror(errno));
  auto stream = std::make_unique<DescriptorStream>(descriptor);
  struct stat status {};
  if (fstat(descriptor, &status) == 0 && S_ISDIR(status.st_mode)) {
    throw refusal("this is a folder, not a capture file");
  }
  if (isatty(descriptor) != 0)
    throw refusal("this is a terminal; pipe a capture in, or name a file");
  return stream;
}

bool can_reopen(const std::string& path) {
  struct stat status {};
  return path != "-" && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::string input_name(const std::string& path) {
  return path == "-" ? "standard input" : printable(path);
}

}  // namespace rdmascope
