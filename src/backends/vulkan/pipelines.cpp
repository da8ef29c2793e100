#include "backends/vulkan/pipelines.h"

#include "backends/vulkan/spirv.h"
#include "base/cache_files.h"

namespace twite::vulkan {

// A CacheFile has a checksum and is named for the driver, so that the driver, which may trust what
// it is given, never sees a damaged cache or another's.
class PipelineMaker::Compilation final : public DriverJob {
 public:
  Compilation(std::shared_ptr<Device> owner, std::string folder)
      : device(std::move(owner)),
        file_{std::move(folder), "pipelines", device->adapter.driver_key} {}

  void run() override {
    const DriverVisit visit;
    if (!wanted) {
      save();
      return;
    }
    if (!cache_) load();
    compile(*wanted);
    device->keep_pipeline(wanted);
  }

  const std::shared_ptr<Device> device;
  std::shared_ptr<Pipeline> wanted;  // Without one, the cache is saved.

 private:
  static constexpr const char* kAction = "compile a shader";

  void load() {
    constexpr size_t kMostBytes = 32 << 20;  // Nothing ever leaves a cache, so it then starts anew.
    saved_ = file_.read();
    VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                   .initialDataSize = saved_.size(),
                                   .pInitialData = saved_.data()};
    if (!saved_.empty() && saved_.size() < kMostBytes &&
        cache_.create(device->handle(), info) == VK_SUCCESS) {
      return;
    }
    info = {info.sType};
    device->check(cache_.create(device->handle(), info), kAction);
  }

  void save() const {
    const auto fetch = [&](size_t& bytes, void* data) {
      return vk.GetPipelineCacheData(device->handle(), *cache_, &bytes, data) == VK_SUCCESS;
    };
    size_t bytes = 0;
    if (file_.folder.empty() || !fetch(bytes, nullptr) || bytes == saved_.size()) return;
    std::string data(bytes, '\0');
    if (fetch(bytes, data.data())) file_.write({data.data(), bytes});
  }

  void compile(Pipeline& pipeline) const {
    const std::vector<uint32_t> code = spirv_of(*pipeline.shader, pipeline.half);
    TWITE_OWNED(ShaderModule) module;
    const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                          .codeSize = 4 * code.size(),
                                          .pCode = code.data()};
    device->check(module.create(device->handle(), source), kAction);

    const auto count = static_cast<uint32_t>(pipeline.constants.size());
    std::vector<VkSpecializationMapEntry> entries(count);
    for (uint32_t i = 0; i < count; ++i) entries[i] = {i, 4 * i, 4};
    const VkSpecializationInfo constants{count, entries.data(), size_t{4} * count,
                                         pipeline.constants.data()};
    const VkComputePipelineCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = *module,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = device->pipeline_layout()};
    VkPipeline handle{};
    device->check(vk.CreateComputePipelines(device->handle(), *cache_, 1, &info, nullptr, &handle),
                  kAction);
    // Some drivers report a success for a shader that they could not compile.
    if (handle == VkPipeline{}) check(VK_ERROR_INITIALIZATION_FAILED, kAction);
    pipeline.handle.adopt(device->handle(), handle);
  }

  const CacheFile file_;
  std::string saved_;
  TWITE_OWNED(PipelineCache) cache_;
};

PipelineMaker::PipelineMaker(std::shared_ptr<Device> device, std::string cache_folder,
                             const Patience& patience)
    : compilation_(std::make_shared<Compilation>(std::move(device), std::move(cache_folder))),
      patience_(patience) {}

PipelineMaker::~PipelineMaker() = default;

std::shared_ptr<const Pipeline> PipelineMaker::get(const Shader& shader, bool half,
                                                   const std::vector<uint32_t>& constants) {
  const auto pipeline = std::make_shared<Pipeline>();
  pipeline->shader = &shader;
  pipeline->half = half;
  pipeline->constants = constants;
  if (auto known = compilation_->device->find_pipeline(*pipeline)) return known;
  patience_.poll();
  compilation_->wanted = pipeline;
  thread_.run(compilation_, patience_.nanoseconds, patience_.poll);
  compiled_ = true;
  return std::move(compilation_->wanted);
}

void PipelineMaker::save() {
  if (compiled_) thread_.run(compilation_, patience_.nanoseconds, patience_.poll);
}

}  // namespace twite::vulkan
