@file:JvmName("NextApp")

package examples

import dev.twite.Model
import dev.twite.Tensor
import kotlin.math.exp
import kotlin.math.roundToInt
import kotlin.system.exitProcess

// A PyTorch transformer, whose forward(src, context) takes a dict, runs straight from its .pt2.
// From the apps that someone opened, and the hour of each, it predicts the next one.
// ../models/next_app.py trains and exports it.

private val APPS = listOf("alarm", "news", "mail", "maps", "music", "camera", "photos", "chat")
private val A_DAY = arrayOf("alarm@7", "news@7", "mail@8", "chat@8", "mail@13", "maps@18")
private const val MOST_STEPS = 32

private class Launch(val app: Int, val hour: Int)

fun main(arguments: Array<String>) {
    if (arguments.size > MOST_STEPS) showUsage()
    val launches = arguments.ifEmpty { A_DAY }.map { parse(it) ?: showUsage() }
    Launch::class.java.getResourceAsStream("/next_app.pt2")!!.use(Model::load).use { model ->
        for (input in model.inputs) {
            // Kotlin knows that the type may be null, and that the name may not.
            val kind = input.dataType?.toString() ?: "fixed at ${input.fixedValue}"
            println("input ${input.name}: $kind")
        }
        for ((launch, logits) in launches.zip(predict(model, launches))) {
            val best = logits.indices.maxBy { logits[it] }
            val percent = 100 / logits.map { exp(it - logits[best]) }.sum()
            val after = "${APPS[launch.app]} at ${launch.hour}"
            println("After $after: ${APPS[best]} (${percent.roundToInt()}%)")
        }
    }
}

/** The logits after each launch. The inputs nest as they did in Python, and any length will do. */
private fun predict(model: Model, launches: List<Launch>): List<List<Float>> {
    val steps = launches.size
    val outputs = model.run(
        mapOf(
            "src" to Tensor.of(IntArray(steps) { launches[it].app }, steps, 1),
            "context" to mapOf(
                "len" to intArrayOf(steps),
                "time" to Tensor.of(IntArray(steps) { launches[it].hour }, steps, 1),
            ),
        ),
    )
    return outputs["logits"].toFloatArray().asList().chunked(APPS.size)
}

private fun parse(word: String): Launch? {
    val app = APPS.indexOf(word.substringBefore('@'))
    val hour = word.substringAfter('@').toIntOrNull() ?: return null
    return if (app >= 0 && hour in 0..23) Launch(app, hour) else null
}

private fun showUsage(): Nothing {
    System.err.println("usage: NextApp [APP@HOUR]...")
    System.err.println("Give up to $MOST_STEPS. Hours are 0 to 23, and the apps are $APPS.")
    exitProcess(2)
}
