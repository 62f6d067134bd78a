import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topic settings as managed services do, by the topic's prefix. */
public class StrictPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        for (Map.Entry<String, String> own : request.configs().entrySet()) {
            String key = own.getKey();
            boolean small = key.equals("segment.bytes") && Long.parseLong(own.getValue()) < 52428800
                    || key.equals("segment.ms") && Long.parseLong(own.getValue()) < 600000;
            boolean fixed = !key.equals("cleanup.policy");
            if (request.topic().startsWith("cloud.") && small
                    || request.topic().startsWith("serverless.") && fixed
                    || request.topic().startsWith("closed.")) {
                throw new PolicyViolationException("no " + key + " here");
            }
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
