package dev.twite;

import static dev.twite.Failures.assertFails;
import static dev.twite.TwiteException.Code.INVALID_ARGUMENT;
import static dev.twite.TwiteException.Code.UNSUPPORTED;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

/** These hold with whatever accelerators the machine has, and with none. */
class DeviceTest {
  private final byte[] file = TestModels.dense(2, 1).toBytes();

  @Test
  void eachDeviceIsTriedByTheDoctorAndRunsByItsName() {
    assertEquals(
        Twite.getDevices(),
        Twite.doctor(5, TimeUnit.MINUTES).getDevices().stream()
            .map(Diagnosis.BackendCheck::getDevice)
            .collect(Collectors.toList()));
    for (Device device : Twite.getDevices()) {
      ModelOptions options = new ModelOptions().backend(device.getBackend()).cacheFolder(null);
      try (Model model = Model.load(file, options.device(device.getName()).strict(true))) {
        assertEquals(3, TestModels.answer(model, 1, 2)[0]);
        assertEquals(device, model.getPlacement().getDevice());
      }
    }
  }

  @Test
  void aDeviceThatIsNotThereFallsBackUnlessStrict() {
    ModelOptions options = new ModelOptions().backend(Backend.VULKAN).device("no such device");
    try (Model model = Model.load(file, options)) {
      Report placement = model.getPlacement();
      assertEquals("cpu", placement.getBackend());
      assertNotNull(placement.getFallbackReason());
      assertNull(placement.getDevice());
      assertNull(placement.getChoice());
    }
    assertFails(UNSUPPORTED, () -> Model.load(file, options.strict(true)), "strict");
    options.driverTimeout(0, TimeUnit.SECONDS);
    assertFails(INVALID_ARGUMENT, () -> Model.load(file, options), "driver timeout");
  }

  @Test
  void autoChoosesAfterTheFirstRun() {
    try (Model model = Model.load(file, new ModelOptions().backend(Backend.AUTO))) {
      model.awaitBackend();
      assertTrue(model.getPlacement().getChoice().contains("after the first call"));
      assertEquals(3, TestModels.answer(model, 1, 2)[0]);
      model.awaitBackend(new CancellationToken());
      assertTrue(model.getPlacement().getChoice().startsWith("auto chose the cpu"));
    }
  }
}
