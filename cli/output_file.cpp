#include "output_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/error.h"
#include "run/inputs.h"
#include "signals.h"

namespace rdmascope {
namespace {

bool same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void refuse_if_input(const std::string& name, const struct stat& output,
                     const std::vector<std::string>& inputs) {
  for (const std::string& path : inputs) {
    struct stat input {};
    const int result = path == "-" ? fstat(STDIN_FILENO, &input) : stat(path.c_str(), &input);
    if (result == 0 && S_ISREG(input.st_mode) && same_file(input, output)) {
      throw InputError{fmt::format("{}: will not write over the input {}", name, path)};
    }
  }
}

/// `rdmascope streams -o *.pcap` takes the first capture for the output's name.
void refuse_if_capture(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::path file = std::filesystem::canonical(path, ignored);
  if (looks_like_capture(file))
    throw UsageError{fmt::format("{} is a capture; text will not replace it", path)};
  if (may_hold_capture(file))
    throw UsageError{fmt::format("{} may hold a capture; text will not replace it", path)};
}

/// Where writing to `path` would land, even through a link to a file that does not exist yet.
std::filesystem::path final_target(std::filesystem::path path, std::error_code& error) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int links = 0; links < most_links && std::filesystem::is_symlink(path, ignored); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path, ignored);
  return std::filesystem::weakly_canonical(path, error);
}

bool is_open_as(int descriptor, const struct stat& file) {
  struct stat opened {};
  return fstat(descriptor, &opened) == 0 && same_file(opened, file);
}

mode_t usual_permissions() {
  const mode_t mask = umask(0);
  umask(mask);
  return 0666 & ~mask;
}

}  // namespace

Option output_option() {
  return {"output", "FILE", "Write to this file instead of standard output.", 'o'};
}

std::vector<std::string> input_paths(const Arguments& arguments) {
  std::vector<std::string> paths = arguments.operands();
  for (const char* option : {"policy", "hosts-file", "baseline"}) {
    if (arguments.has(option)) paths.push_back(arguments.text(option));
  }
  return paths;
}

void refuse_as_text_output(const std::string& path, const std::vector<std::string>& inputs) {
  struct stat existing {};
  if ((path == "-" ? fstat(STDOUT_FILENO, &existing) : stat(path.c_str(), &existing)) != 0) return;
  refuse_if_input(path == "-" ? "standard output" : path, existing, inputs);
  if (path != "-" && S_ISREG(existing.st_mode)) refuse_if_capture(path);
}

OutputFile::OutputFile(std::string path, const std::vector<std::string>& inputs, Holds holds)
    : path_{std::move(path)} {
  setp(buffer_.data(), buffer_.data() + buffer_.size());
  stream_.exceptions(std::ios::badbit);
  struct stat existing {};
  const bool exists = (is_standard_output() ? fstat(STDOUT_FILENO, &existing)
                                            : stat(path_.c_str(), &existing)) == 0;
  if (exists) refuse_if_input(is_standard_output() ? "standard output" : path_, existing, inputs);
  if (is_standard_output() || (exists && is_open_as(STDOUT_FILENO, existing))) {
    descriptor_ = dup(STDOUT_FILENO);
  } else if (exists && is_open_as(STDERR_FILENO, existing)) {
    descriptor_ = dup(STDERR_FILENO);
  } else if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else if (!exists || access(path_.c_str(), W_OK) == 0) {
    if (exists && holds == Holds::text) refuse_if_capture(path_);
    open_beside_destination();
    if (descriptor_ >= 0)
      fchmod(descriptor_, exists ? existing.st_mode & 0777 : usual_permissions());
  }
  if (descriptor_ < 0) fail();
}

void OutputFile::open_beside_destination() {
  std::error_code error;
  // Through a symbolic link, it is the target that is replaced.
  const auto destination = final_target(std::filesystem::absolute(path_), error);
  errno = error ? error.value() : EISDIR;
  if (error || !destination.has_filename()) return;
  destination_ = destination;
  temporary_ = destination.parent_path() / ".rdmascope-XXXXXX";
  descriptor_ = mkostemp(temporary_.data(), O_CLOEXEC);
  if (descriptor_ >= 0) remove_on_signal(temporary_.c_str());
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  forget_removal(temporary_.c_str());
}

void OutputFile::fail() const {
  throw InputError{fmt::format("{}: cannot be written: {}",
                               is_standard_output() ? "standard output" : path_,
                               std::strerror(errno))};
}

int OutputFile::sync() {
  for (const char* next = pbase(); next < pptr();) {
    const ssize_t written = write(descriptor_, next, pptr() - next);
    if (written >= 0) {
      next += written;
    } else if (errno == EAGAIN) {
      pollfd room{descriptor_, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail();
    }
  }
  setp(buffer_.data(), buffer_.data() + buffer_.size());
  return 0;
}

OutputFile::int_type OutputFile::overflow(int_type character) {
  sync();
  if (character != traits_type::eof()) sputc(traits_type::to_char_type(character));
  return traits_type::not_eof(character);
}

void OutputFile::finish() {
  if (descriptor_ < 0) return;
  sync();
  // A network file system may report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
}

void OutputFile::commit() {
  finish();
  if (temporary_.empty()) return;
  if (rename(temporary_.c_str(), destination_.c_str()) != 0) fail();
  forget_removal(temporary_.c_str());
  temporary_.clear();
}

void print(std::string_view text) {
  OutputFile out{"-"};
  out.stream() << text;
  out.commit();
}

}  // namespace rdmascope
