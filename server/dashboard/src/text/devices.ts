import type { Device } from "@proto/device";

export const fullNameOf = ({ farm, serial }: Device) => `${farm}/${serial}`;

/** Its serial, unless another farm has one like it, as each has an `emulator`. */
export const nameAmong = (devices: Device[], device: Device) =>
  devices.some(({ farm, serial }) => serial === device.serial && farm !== device.farm)
    ? fullNameOf(device)
    : device.serial;

/** All that `--on` can name. */
export const placesOf = (devices: Device[]) => [
  ...new Set([
    "hardware",
    "emulator",
    ...devices.flatMap(({ serial, labels, settings }) => [serial, ...labels, ...(settings?.labels ?? [])]),
  ]),
];
