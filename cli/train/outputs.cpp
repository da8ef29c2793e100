#include "train/outputs.h"

#include <filesystem>
#include <random>

#include "destination.h"
#include "failure.h"
#include "files.h"
#include "system.h"
#include "text.h"

namespace twite::cli {
namespace {

namespace fs = std::filesystem;

std::string beside(const std::string& model, const char* ending) {
  return to_path(model).replace_extension().string() + ending;
}

}  // namespace

std::string labels_path(const std::string& model) { return beside(model, ".labels.txt"); }

Outputs::Outputs(const TrainArguments& arguments)
    : model_(arguments.output),
      labels_(labels_path(model_)),
      checkpoint_(arguments.checkpoint.value_or(beside(model_, ".checkpoint.safetensors"))),
      keep_checkpoint_(arguments.checkpoint.has_value()) {
  for (const std::string& path : {model_, labels_, checkpoint_}) check_writable(path);
  if (is_same_file(checkpoint_, model_) || is_same_file(checkpoint_, labels_)) {
    throw UsageError("--checkpoint needs a file of its own");
  }
  spare(arguments.model.files());
  spare({arguments.data});
  if (arguments.labels && !is_same_file(*arguments.labels, labels_)) spare({*arguments.labels});

  std::error_code error;
  if (fs::exists(to_path(checkpoint_), error) == arguments.resume) return;
  throw Failure(arguments.resume
                    ? "there is no checkpoint " + quote(checkpoint_) +
                          ": name it with --checkpoint, or leave out --resume to start afresh"
                    : "there is a checkpoint " + quote(checkpoint_) +
                          ": add --resume to go on from it, or delete it to start afresh");
}

void Outputs::spare(const std::vector<std::string>& read) const {
  for (const std::string& path : {model_, labels_, checkpoint_}) check_apart(path, read);
}

void Outputs::rehearse(const Trainer& trainer) const {
  const ScratchFolder folder(model_);
  try {
    trainer.export_to((folder.path() / to_path("trial.onnx")).string());
  } catch (const Error& error) {
    throw Failure("cannot write " + quote(model_) + ", so nothing was trained: " + error.what());
  }
}

std::string Outputs::rescue(const Trainer& trainer) const {
  std::string refusal;
  try {
    trainer.save(checkpoint_);
    return "the weights are in " + quote(checkpoint_) +
           "\n  to go on, run the same command with --resume";
  } catch (const Error& error) {
    refusal = std::string("the checkpoint could not be written: ") + error.what();
  }
  try {
    const std::string name = format("twite-%08x.safetensors", std::random_device()());
    const std::string elsewhere = (fs::temp_directory_path() / to_path(name)).string();
    trainer.save(elsewhere);
    return refusal + "\n  so the weights are in the temporary folder" +
           "\n  to go on, run the same command with --resume --checkpoint " + quote(elsewhere);
  } catch (const std::runtime_error& error) {
    return refusal + "\n  nor in the temporary folder: " + error.what();
  }
}

void Outputs::finish(const Trainer& trainer, const Trainer& result, const Labels& classes) const {
  result.export_to(model_);
  print_line("wrote " + quote(model_));
  if (!classes.empty()) {
    write_file(labels_, {join(classes, "\n"), "\n"});
    print_line("wrote " + quote(labels_) + ", which names its classes");
  }
  if (keep_checkpoint_) {
    trainer.save(checkpoint_);
  } else {
    std::error_code error;
    fs::remove(to_path(checkpoint_), error);
  }
}

}  // namespace twite::cli
