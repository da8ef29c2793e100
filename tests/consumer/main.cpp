#include <cstdio>
#include <twite/twite.hpp>

int main(int argc, char** argv) {
  try {
    const twite::Model model = twite::Model::load(argc > 1 ? argv[1] : "");
    twite::Tensors inputs;
    inputs.set("a", std::vector<float>{5, 4, 3}, {1, 3});
    inputs.set("b", std::vector<float>{1, 2, 3}, {1, 3});
    const twite::Tensors outputs = model.run(inputs);
    const twite::Span<float> y = outputs["y"].values<float>();
    std::printf("%s: %g %g %g\n", outputs[0].name(), y[0], y[1], y[2]);
    return 0;
  } catch (const twite::Error& error) {
    std::fprintf(stderr, "%s: %s\n", twite::name_of(error.code()), error.what());
    return 1;
  }
}
